"""Stand-ins for the ECP5's block RAM and multiplier, of which Yosys has no models."""

BUSES = {"DI": 18, "AD": 14, "CS": 3}

PORT = """
  wire [17:0] di{p} = {{{DI}}};
  wire [13:0] ad{p} = {{{AD}}};
  reg [35:0] do{p} = 0, held{p} = 0;
  wire [35:0] out{p} = REGMODE_{p} == "OUTREG" ? held{p} : do{p};
  always @(posedge CLK{p}) if (OCE{p}) held{p} <= do{p};
  wire [35:0] data{p} = DATA_WIDTH_{p} == 36 ? {{diB, diA}} : di{p};
  always @(posedge CLK{p}) if (CE{p}) begin : port{p}
    integer k, at;
    for (k = 0; k < DATA_WIDTH_{p}; k = k + 1) begin
      at = first(ad{p}, DATA_WIDTH_{p}) + k;
      if (!WE{p} || WRITEMODE_{p} != "NORMAL") do{p}[k] <= !RST{p} && bits[at];
      if (WE{p} && (DATA_WIDTH_{p} < 18 || ad{p}[k / 9])) bits[at] <= data{p}[k];
    end
  end
"""

BODY = """
  reg [18431:0] bits;
  localparam [64 * 320 - 1:0] START = {{{contents}}};
  integer word;
  initial for (word = 0; word < 1024; word = word + 1)
    bits[18 * word +: 18] = START[20 * word +: 18];

  // Ports narrower than nine bits pass every ninth by.
  function integer first(input integer address, width);
    first = width < 9 ? address / 8 * 9 + address % 8 / width * width
                      : address / (width / 9 * 8) * width;
  endfunction
  {ports}
  assign {{{DOB}, {DOA}}} = DATA_WIDTH_B == 36 ? outB : {{outB[17:0], outA[17:0]}};
"""


def _bits(name, count):
    return ", ".join(f"{name}{k}" for k in reversed(range(count)))


def models():
    return _block_ram() + _multiplier()


def _multiplier():
    """It has the registers at its inputs and at its output, all on the first clock."""
    a, b, c, product = _bits("A", 18), _bits("B", 18), _bits("C", 18), _bits("P", 36)
    defaults = {"CLK": "NONE", "CE": "CE0", "RST": "RST0"}
    registers = ("INPUTA", "INPUTB", "OUTPUT")
    parameters = (f'REG_{x}_{pin} = "{y}"' for x in registers for pin, y in defaults.items())
    return f"""module MULT18X18D #(parameter {", ".join(parameters)})
  (input CLK0, CE0, RST0, SIGNEDA, SIGNEDB, SOURCEA, SOURCEB, {a}, {b}, {c}, output {product});
  wire signed [18:0] a = {{SIGNEDA & A17, {a}}}, b = {{SIGNEDB & B17, {b}}};
  reg signed [18:0] held_a = 0, held_b = 0;
  wire signed [35:0] product =
    (REG_INPUTA_CLK == "CLK0" ? held_a : a) * (REG_INPUTB_CLK == "CLK0" ? held_b : b);
  reg [35:0] held = 0;
  always @(posedge CLK0) if (CE0) {{held_a, held_b, held}} <= RST0 ? 0 : {{a, b, product}};
  assign {{{product}}} = REG_OUTPUT_CLK == "CLK0" ? held : product;
endmodule
"""


def _block_ram():
    """Without chip selects, which Yosys does not use."""
    contents = [f"INITVAL_{k:02X}" for k in reversed(range(64))]
    words = [f"{name}_{p}" for name in ("REGMODE", "CSDECODE") for p in "AB"]
    words += ["RESETMODE", "ASYNC_RESET_RELEASE", "GSR", "CLKAMUX", "CLKBMUX"]
    parameters = [f"parameter [319:0] {name} = 0" for name in contents]
    parameters += [f'parameter {name} = ""' for name in words]
    parameters += [f'parameter DATA_WIDTH_{p} = 18, WRITEMODE_{p} = "NORMAL"' for p in "AB"]
    inputs = [f"{name}{p}" for name in ("CLK", "CE", "OCE", "WE", "RST") for p in "AB"]
    inputs += [_bits(name + p, count) for name, count in BUSES.items() for p in "AB"]
    outputs = {f"DO{p}": _bits(f"DO{p}", 18) for p in "AB"}
    ports = (PORT.format(p=p, DI=_bits(f"DI{p}", 18), AD=_bits(f"AD{p}", 14)) for p in "AB")
    return (
        f"module DP16KD #({', '.join(parameters)})\n"
        f"  (input {', '.join(inputs)}, output {', '.join(outputs.values())});"
        f"{BODY.format(contents=', '.join(contents), ports=''.join(ports), **outputs)}endmodule\n"
    )
