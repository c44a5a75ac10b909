// An ECP5's DDR3 PHY with a 4 Gbit chip behind it, as LiteDRAM's controller sees them: two commands
// in a cycle, and a burst of eight as one word. It stops the simulation if the start-up sequence or
// a timing is wrong. A byte lane reads garbage outside its own window of bitslips and delays, and
// +dead_lane leaves lane 1 no window.

module ddr3 #(parameter READ_LATENCY = 0, WRITE_LATENCY = 0) (
    input clk, reset_n, cke, input [1:0] cs_n, ras_n, cas_n, we_n, input [5:0] bank,
    input [29:0] address, input [127:0] wrdata, input [15:0] wrdata_mask,
    output [127:0] rddata, output rddata_valid,
    input [1:0] lanes, input reset_delay, next_delay, reset_bitslip, next_bitslip, clear,
    output reg [1:0] burst_seen);
  localparam longint RP = 13_750, RCD = 13_750, RAS = 35_000, WR = 15_000, RFC = 260_000;
  localparam longint RESET = 200_000_000, ENABLE = 500_000_000, REFRESH_INTERVAL = 7_812_500;
  localparam NOP = 7, ZQ = 6, READ = 5, WRITE = 4, ACTIVE = 3, PRECHARGE = 2, REFRESH = 1, MODE = 0;

  reg [127:0] cells[int];
  reg [14:0] rows[8];
  reg [7:0] open = 0;
  reg [2:0] delays[2];
  reg [1:0] bitslips[2];
  reg [128:0] reads[READ_LATENCY];
  int writes[WRITE_LATENCY], modes = 0;
  longint period, now = 0, released = -1, free = 0, started = -1, refreshes = 0;
  longint activated[8], closable[8], closed[8];

  initial begin
    if (!$value$plusargs("period_ps=%d", period)) $fatal(1, "DDR3: no +period_ps");
    period /= 2;
    foreach (writes[k]) writes[k] = -1;
  end

  task require(input holds, input string rule);
    if (!holds) $fatal(1, "DDR3: %s, at %0d ps", rule, now);
  endtask

  function reads_well(input lane);
    if (!lane) return bitslips[0] == 1 && delays[0] >= 2 && delays[0] <= 5;
    return bitslips[1] == 2 && delays[1] >= 5 && !$test$plusargs("dead_lane");
  endfunction

  task perform(input [2:0] command, input [2:0] b, input [14:0] a);
    int place = {rows[b], b, a[9:3]};
    require(reset_n && cke && now >= free, "a command comes too soon");
    require(started >= 0 || command == MODE || command == ZQ, "start-up is not over");
    case (command)
      MODE: begin
        require(b == (16'h0132 >> 4 * modes & 7), "the mode registers are not in order");
        modes++;
        free = now + (b == 0 ? 512 : 12) * period;
      end
      ZQ: begin
        require(modes == 4 && open == 0 && (a[10] || started >= 0), "a calibration is misplaced");
        free = now + (a[10] ? 512 : 64) * period;
        if (started < 0) started = now;
      end
      REFRESH: begin
        foreach (closed[k]) require(!open[k] && now >= closed[k] + RP, "a bank is open");
        free = now + RFC; refreshes++;
      end
      PRECHARGE: foreach (closed[k]) if (open[k] && (a[10] || b == k)) begin
        require(now >= closable[k], "tRAS or tWR is broken");
        open[k] = 0; closed[k] = now;
      end
      ACTIVE: begin
        require(!open[b] && now >= closed[b] + RP, "tRP is broken");
        open[b] = 1; rows[b] = a; activated[b] = now; closable[b] = now + RAS;
      end
      default: begin
        require(open[b] && now >= activated[b] + RCD, "tRCD is broken");
        if (command == READ) reads[0] <= {1'b1, cells.exists(place) ? cells[place] : 128'b0};
        else begin writes[0] <= place; closable[b] = now + 9 * period + WR; end
        if (a[10]) begin open[b] = 0; closed[b] = closable[b] > now ? closable[b] : now; end
      end
    endcase
  endtask

  always @(posedge clk) begin : step
    reg [127:0] word;
    if (writes[WRITE_LATENCY-1] >= 0) begin
      word = cells[writes[WRITE_LATENCY-1]];
      for (int k = 0; k < 16; k++) if (!wrdata_mask[k]) word[8*k+:8] = wrdata[8*k+:8];
      cells[writes[WRITE_LATENCY-1]] = word;
    end
    for (int k = 1; k < WRITE_LATENCY; k++) writes[k] <= writes[k-1];
    for (int k = 1; k < READ_LATENCY; k++) reads[k] <= reads[k-1];
    writes[0] <= -1; reads[0] <= 0;

    if (reset_n && released < 0) begin require(now >= RESET, "the reset is short"); released = now; end
    require(!cke || (released >= 0 && now >= released + ENABLE), "the clock is enabled too soon");
    require(started < 0 || now - started < (refreshes + 9) * REFRESH_INTERVAL, "refreshes are late");
    for (int k = 0; k < 2; k++) begin
      if (!cs_n[k] && {ras_n[k], cas_n[k], we_n[k]} != NOP)
        perform({ras_n[k], cas_n[k], we_n[k]}, bank[3*k+:3], address[15*k+:15]);
      now += period;
      if (lanes[k]) begin
        delays[k] <= reset_delay ? 0 : delays[k] + next_delay;
        bitslips[k] <= reset_bitslip ? 0 : bitslips[k] + next_bitslip;
      end
      burst_seen[k] <= !clear && (burst_seen[k] || rddata_valid && delays[k] != 0);
    end
  end

  assign rddata_valid = reads[READ_LATENCY-1][128];
  for (genvar k = 0; k < 16; k++)
    assign rddata[8*k+:8] = reads[READ_LATENCY-1][8*(reads_well(k%2) && !lanes ? k : (k+2)%16)+:8];
endmodule
