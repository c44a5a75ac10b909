// Stand-ins for the cells of which Yosys has no model, or none that Verilator takes.

// Only without its registers.
module SB_IO #(parameter [5:0] PIN_TYPE = 0, parameter IO_STANDARD = "", PULLUP = 0) (
    inout PACKAGE_PIN, input D_OUT_0, OUTPUT_ENABLE, CLOCK_ENABLE, output D_IN_0);
  if (PIN_TYPE[5:2] != 0) assign PACKAGE_PIN = OUTPUT_ENABLE ? D_OUT_0 : 1'bz;
  assign D_IN_0 = PACKAGE_PIN;
endmodule

module TRELLIS_IO #(parameter DIR = "") (inout B, input I, T, output O);
  if (DIR != "INPUT") assign B = T ? 1'bz : I;
  assign O = B;
endmodule

module IB (input I, output O);
  assign O = I;
endmodule

module OBZ (input I, T, output O);
  assign O = T ? 1'bz : I;
endmodule

module BB (input I, T, output O, inout B);
  assign B = T ? 1'bz : I, O = B;
endmodule

// A PLL passes its reference on, so the oscillator's pin is driven at the design's own rate.
module SB_PLL40_PAD #(parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0) (
    input PACKAGEPIN, RESETB, BYPASS, output PLLOUTGLOBAL, LOCK);
  assign PLLOUTGLOBAL = PACKAGEPIN, LOCK = RESETB;
endmodule

module SB_PLL40_CORE #(parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0) (
    input REFERENCECLK, RESETB, BYPASS, output PLLOUTGLOBAL, LOCK);
  assign PLLOUTGLOBAL = REFERENCECLK, LOCK = RESETB;
endmodule

// CLKOS leads by half a cycle.
module EHXPLLL #(parameter FEEDBK_PATH = "", CLKI_DIV = 0, CLKFB_DIV = 0,
    CLKOP_ENABLE = "", CLKOP_DIV = 0, CLKOP_CPHASE = 0, CLKOP_FPHASE = 0,
    CLKOS_ENABLE = "", CLKOS_DIV = 0, CLKOS_CPHASE = 0, CLKOS_FPHASE = 0,
    CLKOS2_ENABLE = "", CLKOS2_DIV = 0, CLKOS2_CPHASE = 0, CLKOS2_FPHASE = 0) (
    input CLKI, CLKFB, RST, STDBY, PHASESEL0, PHASESEL1, PHASEDIR, PHASESTEP, PHASELOADREG,
    PLLWAKESYNC, ENCLKOP, output CLKOP, CLKOS, CLKOS2, LOCK);
  assign CLKOP = CLKI, CLKOS = CLKI, CLKOS2 = !CLKI, LOCK = !RST;
endmodule

// Good for constant data, which is how a clock is sent out.
module ODDRX1F (input SCLK, RST, D0, D1, output Q);
  assign Q = SCLK ? D0 : D1;
endmodule

module rPLL #(parameter DEVICE = "", FCLKIN = "", IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 0) (
    input CLKIN, CLKFB, RESET, RESET_P, input [3:0] PSDA, DUTYDA, FDLY,
    input [5:0] FBDSEL, IDSEL, ODSEL, output CLKOUT, LOCK);
  assign CLKOUT = CLKIN, LOCK = !RESET;
endmodule
