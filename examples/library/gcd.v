// Euclid's algorithm, by one subtraction or one swap in each cycle.
module gcd #(parameter WIDTH = 8) (
    input clock, resetn, ivalid, iready,
    output ovalid, oready,
    input [WIDTH-1:0] a, b,
    output reg [WIDTH-1:0] divisor
);
    reg busy;
    reg [WIDTH-1:0] other;
    assign oready = !busy;
    assign ovalid = busy && other == 0;

    always @(posedge clock)
        if (!resetn) busy <= 0;
        else if (!busy) {busy, divisor, other} <= {ivalid, a, b};
        else if (ovalid) busy <= !iready;
        else if (divisor < other) {divisor, other} <= {other, divisor};
        else divisor <= divisor - other;
endmodule
