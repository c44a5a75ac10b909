// An SDRAM that stops the simulation if a rule of its protocol is broken. +period_ps gives the clock.
// By default it has 256 Mbit on 16 pins, and the timings of a PC133 part of the slowest grade.
// A LATE one's read data comes half a cycle behind the clock, for the access time and the pads.

module sdram #(
    parameter WIDTH = 16, LATENCY = 3, BURST = 2, LATE = 1, FIRST_REFRESHES = 8,
    parameter longint RP = 20_000, RCD = 20_000, RAS = 44_000, RC = 66_000, RFC = 66_000,
    parameter longint REFRESH_INTERVAL = 7_812_500) (
    input clk, cke, cs_n, ras_n, cas_n, we_n, input [1:0] ba, dqm, input [12:0] a,
    inout [WIDTH-1:0] dq);
  localparam longint RRD = 15_000, WR = 15_000, RAS_MOST = 120_000_000, POWER_UP = 200_000_000;
  localparam longint LONG_AGO = -64'sd1_000_000_000;
  localparam HALF = WIDTH / 2;
  localparam NOP = 7, ACTIVE = 3, READ = 5, WRITE = 4, PRECHARGE = 2, REFRESH = 1, MODE = 0;

  reg [WIDTH-1:0] cells[1 << 24];
  reg [12:0] rows[4];
  reg [3:0] open = 4'b1111;  // the banks' state is unknown until they are precharged
  longint period, now = 0, refreshes = 0, working_since = -1, refreshes_at_work = 0;
  longint activated[4], precharged[4], written[4], read_until[4];
  longint any_activated = LONG_AGO, refreshed = LONG_AGO, mode_set = LONG_AGO, driven = LONG_AGO;
  reg [23:0] place;
  reg writing;
  int beats = 0;
  reg [WIDTH+1:0] coming[LATENCY];  // a lane's enable above the data
  reg [WIDTH+1:0] late = 0;

  initial begin
    if (!$value$plusargs("period_ps=%d", period)) $fatal(1, "SDRAM: no +period_ps");
    for (int b = 0; b < 4; b++) begin
      activated[b] = LONG_AGO; precharged[b] = LONG_AGO; written[b] = LONG_AGO;
      read_until[b] = LONG_AGO;
    end
    for (int k = 0; k < LATENCY; k++) coming[k] = 0;
  end

  task require(input holds, input string rule);
    if (!holds) $fatal(1, "SDRAM: %s, at %0d ps", rule, now);
  endtask

  task precharge(input [1:0] b);
    if (open[b]) begin
      require(now - activated[b] >= RAS, "tRAS is broken");
      require(now - written[b] >= WR, "tWR is broken");
      require(now > read_until[b], "a precharge cuts a read short");
      open[b] = 0;
      precharged[b] = now;
    end
  endtask

  // The pins mean nothing until the FPGA has come out of its own reset.
  wire [2:0] command = cs_n || !cke || now < 16 * period ? NOP : {ras_n, cas_n, we_n};

  always @(posedge clk) begin
    if (command != NOP) begin
      require(now >= POWER_UP, "a command comes during power-up");
      require(now - refreshed >= RFC, "tRFC is broken");
      require(now - mode_set >= 2 * period, "tMRD is broken");
    end
    if (command == REFRESH || command == MODE) begin
      require(open == 0, "a bank is open");
      for (int b = 0; b < 4; b++) require(now - precharged[b] >= RP, "tRP is broken");
    end
    case (command)
      MODE: begin
        require(period >= 7_500, "the clock is too fast");
        mode_set = now;
        if (refreshes >= FIRST_REFRESHES) begin  // only then does the mode count
          require({ba, a} == (LATENCY << 4 | BURST - 1), "the latency or the burst is wrong");
          working_since = now; refreshes_at_work = refreshes;
        end
      end
      REFRESH: begin refreshed = now; refreshes++; end
      PRECHARGE: for (int b = 0; b < 4; b++) if (a[10] || ba == b) precharge(b);
      ACTIVE: begin
        require(working_since >= 0, "a row is opened before the mode is set");
        require(!open[ba], "the bank is open already");
        require(now - precharged[ba] >= RP, "tRP is broken");
        require(now - activated[ba] >= RC, "tRC is broken");
        require(now - any_activated >= RRD, "tRRD is broken");
        open[ba] = 1; rows[ba] = a; activated[ba] = now; any_activated = now;
      end
      READ, WRITE: begin
        require(open[ba] && working_since >= 0, "the bank is closed");
        require(now - activated[ba] >= RCD, "tRCD is broken");
        require(beats == 0, "a burst is cut short");
        if (a[10]) begin  // the chip precharges as soon as it may
          open[ba] = 0;
          precharged[ba] = now + (command == WRITE ? WR : period);
          if (precharged[ba] < activated[ba] + RAS) precharged[ba] = activated[ba] + RAS;
        end
        place = {rows[ba], ba, a[8:0]}; writing = command == WRITE; beats = BURST;
      end
      NOP: ;
      default: require(0, "a burst is terminated");
    endcase

    if (coming[LATENCY-1][WIDTH+:2] != 0) driven = now;
    for (int k = LATENCY - 1; k > 0; k--) coming[k] = coming[k-1];
    coming[0] = 0;
    coming[1][WIDTH+:2] &= ~dqm;
    if (beats > 0) begin
      if (writing) begin
        require(now - driven > period && coming[1] == 0 && coming[LATENCY-1] == 0, "both ends drive DQ");
        if (!dqm[0]) cells[place][0+:HALF] = dq[0+:HALF];
        if (!dqm[1]) cells[place][HALF+:HALF] = dq[HALF+:HALF];
        written[place[10:9]] = now;
      end else begin
        coming[0] = {2'b11, cells[place]};
        read_until[place[10:9]] = now;
      end
      place[0] = !place[0];
      beats--;
    end

    if (working_since >= 0) begin
      require(now - working_since < (refreshes - refreshes_at_work + 2) * REFRESH_INTERVAL,
              "refreshes fall behind");
      for (int b = 0; b < 4; b++)
        require(!open[b] || now - activated[b] < RAS_MOST, "a row stays open too long");
    end
    now <= now + period;
  end

  always @(negedge clk) late <= coming[LATENCY-1];
  wire [WIDTH+1:0] pads = LATE ? late : coming[LATENCY-1];
  assign dq[0+:HALF] = pads[WIDTH] ? pads[0+:HALF] : 'z;
  assign dq[HALF+:HALF] = pads[WIDTH+1] ? pads[HALF+:HALF] : 'z;
endmodule
