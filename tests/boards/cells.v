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

// A PLL gives the bench's own clocks, whatever its settings are.
module SB_PLL40_2_PAD #(parameter FEEDBACK_PATH = "", PLLOUT_SELECT_PORTB = "",
    DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0) (
    input PACKAGEPIN, RESETB, BYPASS, output PLLOUTGLOBALA, PLLOUTGLOBALB, LOCK);
  assign PLLOUTGLOBALA = PACKAGEPIN, PLLOUTGLOBALB = bench.clk, LOCK = RESETB;
endmodule

module SB_PLL40_CORE #(parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0) (
    input REFERENCECLK, RESETB, BYPASS, output PLLOUTGLOBAL, LOCK);
  assign PLLOUTGLOBAL = bench.clk, LOCK = RESETB;
endmodule

// CLKOS is the kernels' clock, CLKOS2 the link's, and CLKOS3 leads that by half a cycle.
module EHXPLLL #(parameter FEEDBK_PATH = "", CLKI_DIV = 0, CLKFB_DIV = 0,
    CLKOP_ENABLE = "", CLKOP_DIV = 0, CLKOP_CPHASE = 0, CLKOP_FPHASE = 0,
    CLKOS_ENABLE = "", CLKOS_DIV = 0, CLKOS_CPHASE = 0, CLKOS_FPHASE = 0,
    CLKOS2_ENABLE = "", CLKOS2_DIV = 0, CLKOS2_CPHASE = 0, CLKOS2_FPHASE = 0,
    CLKOS3_ENABLE = "", CLKOS3_DIV = 0, CLKOS3_CPHASE = 0, CLKOS3_FPHASE = 0) (
    input CLKI, CLKFB, RST, STDBY, PHASESEL0, PHASESEL1, PHASEDIR, PHASESTEP, PHASELOADREG,
    PLLWAKESYNC, ENCLKOP, output CLKOP, CLKOS, CLKOS2, CLKOS3, LOCK);
  assign CLKOP = 0, CLKOS = bench.clk, CLKOS2 = bench.link, CLKOS3 = !bench.link, LOCK = !RST;
endmodule

module ECLKBRIDGECS (input CLK0, CLK1, SEL, output ECSOUT);
  assign ECSOUT = CLK0;
endmodule

module ECLKSYNCB (input ECLKI, STOP, output ECLKO);
  assign ECLKO = ECLKI;
endmodule

module CLKDIVF #(parameter DIV = "") (input CLKI, RST, ALIGNWD, output CDIVX);
  assign CDIVX = bench.link;
endmodule

module DELAYG #(parameter DEL_MODE = "", DEL_VALUE = 0) (input A, output Z);
  assign Z = A;
endmodule

// With no latency, so that a clock which is sent out keeps its phase.
module ODDRX1F (input SCLK, RST, D0, D1, output Q);
  assign Q = SCLK ? D0 : D1;
endmodule

module IDDRX1F (input SCLK, RST, D, output reg Q0, Q1);
  reg rising, falling;
  always @(negedge SCLK) falling <= D;
  always @(posedge SCLK) {rising, Q0, Q1} <= {D, rising, falling};
endmodule

module rPLL #(parameter DEVICE = "", FCLKIN = "", IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 0) (
    input CLKIN, CLKFB, RESET, RESET_P, input [3:0] PSDA, DUTYDA, FDLY,
    input [5:0] FBDSEL, IDSEL, ODSEL, output CLKOUT, LOCK);
  assign CLKOUT = bench.clk, LOCK = !RESET;
endmodule
