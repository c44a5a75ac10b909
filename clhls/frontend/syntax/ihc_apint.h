// Integers of 1 to 64 bits: intN_t and uintN_t. They are not promoted to int.
// ap_int<N> and ap_uint<N>, which may be wider, are built in.
#pragma once

#define __AP_INT(N) \
    typedef int __attribute__((__ap_int(N))) int##N##_t; \
    typedef unsigned __attribute__((__ap_int(N))) uint##N##_t;

__AP_INT(1) __AP_INT(2) __AP_INT(3) __AP_INT(4) __AP_INT(5) __AP_INT(6) __AP_INT(7)
__AP_INT(8) __AP_INT(9) __AP_INT(10) __AP_INT(11) __AP_INT(12) __AP_INT(13) __AP_INT(14)
__AP_INT(15) __AP_INT(16) __AP_INT(17) __AP_INT(18) __AP_INT(19) __AP_INT(20) __AP_INT(21)
__AP_INT(22) __AP_INT(23) __AP_INT(24) __AP_INT(25) __AP_INT(26) __AP_INT(27) __AP_INT(28)
__AP_INT(29) __AP_INT(30) __AP_INT(31) __AP_INT(32) __AP_INT(33) __AP_INT(34) __AP_INT(35)
__AP_INT(36) __AP_INT(37) __AP_INT(38) __AP_INT(39) __AP_INT(40) __AP_INT(41) __AP_INT(42)
__AP_INT(43) __AP_INT(44) __AP_INT(45) __AP_INT(46) __AP_INT(47) __AP_INT(48) __AP_INT(49)
__AP_INT(50) __AP_INT(51) __AP_INT(52) __AP_INT(53) __AP_INT(54) __AP_INT(55) __AP_INT(56)
__AP_INT(57) __AP_INT(58) __AP_INT(59) __AP_INT(60) __AP_INT(61) __AP_INT(62) __AP_INT(63)
__AP_INT(64)

#undef __AP_INT
