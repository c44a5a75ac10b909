// The value types and operators that code from Yosys's CXXRTL back end calls, for the cells that
// Amaranth emits. CXXRTL's own runtime loops over 32-bit chunks at every width, and leaves the
// compiler to undo that; here a value of up to 64 bits is one machine word from the start.
//
// The bits above a value's width are always zero.

#include <stddef.h>
#include <stdint.h>

#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
#define EACH_WORD(i, Bits) _Pragma("GCC unroll 8") for (int64_t i = 0; i < int64_t(WORDS<Bits>); i++)
#define CXXRTL_ASSERT(condition)

template <size_t Bits> constexpr size_t WORDS = Bits ? (Bits + 63) / 64 : 1;
template <size_t Bits> constexpr uint64_t TOP_MASK = Bits ? ~uint64_t(0) >> (-Bits & 63) : 0;
template <size_t Bits> constexpr int SPARE = Bits && Bits < 64 ? 64 - Bits : 0;

// A value's low word, extended with zeros or with its sign.
#define LOW_u(x, Bits) x.w[0]
#define LOW_s(x, Bits) uint64_t(int64_t(x.w[0] << SPARE<Bits>) >> SPARE<Bits>)
#define SIGNED_u false
#define SIGNED_s true

template <size_t N> struct value {
  uint64_t w[WORDS<N>];

  INLINE explicit operator bool() const {
    if constexpr (N <= 64)
      return w[0];
    uint64_t any = 0;
    EACH_WORD(i, N) any |= w[i];
    return any;
  }

  INLINE bool operator==(const value &other) const {
    static_assert(N <= 64, "only addresses are compared in this way");
    return w[0] == other.w[0];
  }

  // Word `i` of the value, extended for ever in both directions.
  template <bool Signed = false> INLINE uint64_t word(int64_t i) const {
    if (i < 0)
      return 0;
    const uint64_t fill = Signed && N ? -(w[WORDS<N> - 1] >> (N - 1) % 64) : 0;
    if (i >= int64_t(WORDS<N>))
      return fill;
    return Signed && i == WORDS<N> - 1 ? w[i] | (fill & ~TOP_MASK<N>) : w[i];
  }

  // The 64 bits from `bit` up.
  template <bool Signed = false> INLINE uint64_t from(int64_t bit) const {
    return word<Signed>(bit >> 6) >> (bit & 63) | word<Signed>((bit >> 6) + 1) << 1 << (~bit & 63);
  }

  INLINE value &trim() { return w[WORDS<N> - 1] &= TOP_MASK<N>, *this; }

  template <size_t Y, bool Signed> OUTLINE value<Y> window(int64_t bit) const {
    value<Y> result;
    EACH_WORD(i, Y) result.w[i] = from<Signed>(bit + 64 * i);
    return result.trim();
  }

  template <size_t Stop, size_t Start = Stop> INLINE value<Stop - Start + 1> slice() const {
    constexpr size_t Y = Stop - Start + 1, first = Start / 64, shift = Start % 64;
    if constexpr (Y > 64)
      return wide_slice<Y, Start>();
    else if constexpr (first == Stop / 64)
      return {w[first] >> shift & TOP_MASK<Y>};
    else
      return {(w[first] >> shift | w[first + 1] << (64 - shift)) & TOP_MASK<Y>};
  }

  template <size_t Y, size_t Start> OUTLINE value<Y> wide_slice() const {
    value<Y> result;
    EACH_WORD(i, Y) result.w[i] = from(Start + 64 * i);
    return result.trim();
  }

  template <size_t L> INLINE value<N + L> concat(const value<L> &low) const {
    if constexpr (N + L <= 64 && L < 64)
      return {w[0] << L | low.w[0]};
    else
      return wide_concat(low);
  }

  template <size_t L> OUTLINE value<N + L> wide_concat(const value<L> &low) const {
    value<N + L> result;
    EACH_WORD(i, N + L) result.w[i] = low.word(i) | from(64 * i - int64_t(L));
    return result;
  }

  template <size_t Y> INLINE value<Y> repeat() const {
    if constexpr (Y <= 64)
      return {-w[0] & TOP_MASK<Y>};
    else
      return window<Y, true>(0);
  }

  // What an assignment to a slice becomes.
  template <size_t Stop, size_t Start = Stop> INLINE void set(const value<Stop - Start + 1> &bits) {
    constexpr size_t Y = Stop - Start + 1, first = Start / 64, shift = Start % 64;
    if constexpr (first == Stop / 64) {
      w[first] = (w[first] & ~(TOP_MASK<Y> << shift)) | bits.w[0] << shift;
    } else {
      const value<Y> ones = value<1>{1}.repeat<Y>();
      *this = update(bits.template window<N, false>(-int64_t(Start)),
                     ones.template window<N, false>(-int64_t(Start)));
    }
  }

  INLINE value update(const value &bits, const value &mask) const {
    value result;
    EACH_WORD(i, N) result.w[i] = (w[i] & ~mask.w[i]) | (bits.w[i] & mask.w[i]);
    return result;
  }
};

struct memory_index {
  size_t index;
  bool valid;

  template <size_t N>
  INLINE memory_index(const value<N> &address, size_t first, size_t depth)
      : index(address.w[0] - first), valid(index < depth) {}
};

template <size_t N, size_t Depth, size_t WritePorts> struct memory {
  struct {
    size_t index;
    value<N> bits, mask;
  } writes[WritePorts + 1];
  size_t pending;
  value<N> data[Depth];

  INLINE const value<N> &operator[](size_t index) const { return data[index]; }

  OUTLINE void update(size_t index, const value<N> &bits, const value<N> &mask, int) {
    writes[pending++] = {index, bits, mask};
  }

  OUTLINE void commit() {
    for (size_t k = 0; k < pending; k++)
      data[writes[k].index] = data[writes[k].index].update(writes[k].bits, writes[k].mask);
    pending = 0;
  }
};

#define UNARY(name)                                                                                \
  template <size_t Y, size_t A> INLINE value<Y> name(const value<A> &a)
#define BINARY(name)                                                                               \
  template <size_t Y, size_t A, size_t B> INLINE value<Y> name(const value<A> &a, const value<B> &b)

enum class Wide { AND, OR, XOR, ADD, SUB, MUL };

template <Wide Op, bool Signed, size_t Y, size_t A, size_t B>
OUTLINE value<Y> wide(const value<A> &a, const value<B> &b) {
  using Double = unsigned __int128;
  value<Y> result = {};
  Double carry = Op == Wide::SUB;
  EACH_WORD(i, Y) {
    const uint64_t x = a.template word<Signed>(i), y = b.template word<Signed>(i);
    if constexpr (Op == Wide::MUL) {
      carry = 0;
      for (size_t k = i; k < WORDS<Y>; k++, carry >>= 64)
        result.w[k] = carry += Double(x) * b.template word<Signed>(k - i) + result.w[k];
    } else if constexpr (Op == Wide::ADD || Op == Wide::SUB) {
      result.w[i] = carry += Double(x) + (Op == Wide::SUB ? ~y : y);
      carry >>= 64;
    } else {
      result.w[i] = Op == Wide::AND ? x & y : Op == Wide::OR ? x | y : x ^ y;
    }
  }
  return result.trim();
}

// Negative, zero or positive, as `a` is below, at or above `b`.
template <bool Signed, size_t A, size_t B> OUTLINE int64_t order(const value<A> &a, const value<B> &b) {
  constexpr int64_t top = WORDS<(A > B ? A : B)> - 1;
  for (int64_t i = top; i >= 0; i--) {
    const uint64_t sign = uint64_t(Signed && i == top) << 63;
    const uint64_t x = a.template word<Signed>(i) ^ sign, y = b.template word<Signed>(i) ^ sign;
    if (x != y)
      return x < y ? -1 : 1;
  }
  return 0;
}

#define ARITHMETIC(name, s, op, OP)                                                                \
  BINARY(name##_##s##s) {                                                                          \
    if constexpr (Y <= 64)                                                                         \
      return {(LOW_##s(a, A) op LOW_##s(b, B)) & TOP_MASK<Y>};                                     \
    else                                                                                           \
      return wide<Wide::OP, SIGNED_##s, Y>(a, b);                                                  \
  }

#define COMPARISON(name, s, Type, op)                                                              \
  BINARY(name##_##s##s) {                                                                          \
    if constexpr (A <= 64 && B <= 64)                                                              \
      return {Type(LOW_##s(a, A)) op Type(LOW_##s(b, B))};                                         \
    else                                                                                           \
      return {order<SIGNED_##s>(a, b) op 0};                                                       \
  }

template <size_t N> INLINE int64_t distance(const value<N> &amount) {
  if constexpr (N <= 32)
    return amount.w[0];
  else
    return amount.template slice<N - 1, 32>() ? int64_t(1) << 32 : amount.w[0];
}

#define OPERATORS(s, Type)                                                                         \
  ARITHMETIC(and, s, &, AND)                                                                       \
  ARITHMETIC(or, s, |, OR)                                                                         \
  ARITHMETIC(xor, s, ^, XOR)                                                                       \
  ARITHMETIC(add, s, +, ADD)                                                                       \
  ARITHMETIC(sub, s, -, SUB)                                                                       \
  ARITHMETIC(mul, s, *, MUL)                                                                       \
  COMPARISON(eq, s, Type, ==)                                                                      \
  COMPARISON(ne, s, Type, !=)                                                                      \
  COMPARISON(lt, s, Type, <)                                                                       \
  COMPARISON(le, s, Type, <=)                                                                      \
  COMPARISON(gt, s, Type, >)                                                                       \
  COMPARISON(ge, s, Type, >=)                                                                      \
  UNARY(neg_##s) { return sub_##s##s<Y>(value<1>{}, a); }                                          \
  UNARY(not_##s) {                                                                                 \
    if constexpr (Y <= 64)                                                                         \
      return {~LOW_##s(a, A) & TOP_MASK<Y>};                                                       \
    else                                                                                           \
      return xor_##s##s<Y>(a, value<1>{1}.repeat<Y>());                                            \
  }                                                                                                \
  BINARY(shl_##s##u) {                                                                             \
    if constexpr (Y <= 64 && B <= 6)                                                               \
      return {LOW_##s(a, A) << b.w[0] & TOP_MASK<Y>};                                              \
    else                                                                                           \
      return a.template window<Y, SIGNED_##s>(-distance(b));                                       \
  }                                                                                                \
  BINARY(sshr_##s##u) {                                                                            \
    if constexpr (A <= 64 && Y <= 64 && B <= 6)                                                    \
      return {uint64_t(Type(LOW_##s(a, A)) >> b.w[0]) & TOP_MASK<Y>};                              \
    else                                                                                           \
      return a.template window<Y, SIGNED_##s>(distance(b));                                        \
  }

OPERATORS(u, uint64_t)
OPERATORS(s, int64_t)

#define shr_uu sshr_uu
#define shift_uu sshr_uu
#define shift_su sshr_su
#define reduce_bool reduce_or

UNARY(reduce_or) { return {bool(a)}; }
UNARY(logic_not) { return {!a}; }
UNARY(reduce_and) { return {!not_u<A>(a)}; }

UNARY(reduce_xor) {
  uint64_t all = 0;
  EACH_WORD(i, A) all ^= a.w[i];
  return {uint64_t(__builtin_parityll(all))};
}

// Only a library's Verilog has these.

BINARY(logic_and) { return {a && b}; }
BINARY(logic_or) { return {a || b}; }
UNARY(reduce_xnor) { return {!reduce_xor<1>(a)}; }

#define DIVISION(name, s, op)                                                                      \
  BINARY(name##_##s##s) {                                                                          \
    static_assert(A <= 64 && B <= 64, "a division of over 64 bits cannot be simulated");           \
    const __int128 x = SIGNED_##s ? __int128(int64_t(LOW_s(a, A))) : __int128(a.w[0]);             \
    const __int128 y = SIGNED_##s ? __int128(int64_t(LOW_s(b, B))) : __int128(b.w[0]);             \
    return value<64>{y ? uint64_t(x op y) : 0}.window<Y, SIGNED_##s>(0);                           \
  }

#define VERILOG_OPERATORS(s)                                                                       \
  DIVISION(div, s, /)                                                                              \
  DIVISION(mod, s, %)                                                                              \
  UNARY(pos_##s) { return a.template window<Y, SIGNED_##s>(0); }                                   \
  BINARY(xnor_##s##s) { return not_u<Y>(xor_##s##s<Y>(a, b)); }                                    \
  BINARY(eqx_##s##s) { return eq_##s##s<Y>(a, b); }                                                \
  BINARY(nex_##s##s) { return ne_##s##s<Y>(a, b); }                                                \
  BINARY(sshl_##s##u) { return shl_##s##u<Y>(a, b); }                                              \
  BINARY(shiftx_u##s) {                                                                            \
    return a.template window<Y, false>(SIGNED_##s ? int64_t(LOW_s(b, B)) : distance(b));           \
  }

VERILOG_OPERATORS(u)
VERILOG_OPERATORS(s)

#define shift_us shiftx_us
BINARY(shr_su) { return shr_uu<Y>(pos_s<(A > Y ? A : Y)>(a), b); }
