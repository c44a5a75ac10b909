// A VexRiscv on a memory with no wait states, which starts as image.hex and ends in final.hex.
// The program writes to an address with the top bit set before its kernel, and again after it.
module system;
    reg clk = 0, reset = 1;
    reg [31:0] memory [0:65535];
    integer cycle = 0, started = 0, lane;
    wire fetches, asks, writes;
    wire [29:0] pc, address;
    wire [31:0] data;
    wire [3:0] lanes;

    VexRiscv processor(
        .clk(clk), .reset(reset), .externalResetVector(0), .externalInterruptArray(0),
        .timerInterrupt(0), .softwareInterrupt(0), .iBusWishbone_ERR(0), .dBusWishbone_ERR(0),
        .iBusWishbone_STB(fetches), .iBusWishbone_ACK(fetches), .iBusWishbone_ADR(pc),
        .iBusWishbone_DAT_MISO(memory[pc[15:0]]),
        .dBusWishbone_STB(asks), .dBusWishbone_ACK(asks), .dBusWishbone_ADR(address),
        .dBusWishbone_WE(writes), .dBusWishbone_SEL(lanes), .dBusWishbone_DAT_MOSI(data),
        .dBusWishbone_DAT_MISO(memory[address[15:0]]));

    initial $readmemh("image.hex", memory);
    always #1 clk = !clk;
    always @(posedge clk) begin
        cycle <= cycle + 1;
        reset <= cycle < 4;
        if (cycle == 100_000_000) $fatal(1, "the kernel does not end");
        if (asks && writes && !address[29]) begin
            for (lane = 0; lane < 4; lane = lane + 1)
                if (lanes[lane]) memory[address[15:0]][8 * lane +: 8] <= data[8 * lane +: 8];
        end else if (asks && writes && started == 0)
            started <= cycle;
        else if (asks && writes) begin
            $writememh("final.hex", memory);
            $display("cycles %0d", cycle - started);
            $finish;
        end
    end
endmodule
