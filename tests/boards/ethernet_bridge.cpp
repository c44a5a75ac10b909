// Clocks a board's design, and plays the PHY on its RGMII pins. The arguments are the kernels' and
// the link's clock in MHz, and the microseconds that a frame takes to reach the board.
// A frame on standard input or output is 8 bytes of time in picoseconds, 2 of length, and then its
// bytes from the preamble to the check sequence.

#include <poll.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <deque>

#include "clocks.h"

struct Frame {
  long due_ps;
  std::vector<unsigned char> bytes;
};

static void read_all(void *place, size_t size) {
  if (std::fread(place, 1, size, stdin) != size) std::exit(0);
}

int main(int argc, char **argv) {
  constexpr size_t GAP_BYTES = 12;
  Verilated::commandArgs(argc, argv);
  std::setvbuf(stdin, nullptr, _IONBF, 0);
  Vbench bench;
  Clocks clocks;
  clocks.add(bench.clk, std::atof(argv[1]));
  clocks.add(bench.link, std::atof(argv[2]));
  clocks.add(bench.rx_clk, 125);
  const long delay_ps = std::atol(argv[3]) * 1'000'000;
  std::deque<Frame> incoming;
  std::vector<unsigned char> outgoing;
  size_t place = 0;

  for (long cycle = 0;; cycle++) {
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    while (cycle % 64 == 0 && poll(&input, 1, 0) > 0) {
      long unused;
      uint16_t size;
      read_all(&unused, sizeof unused);
      read_all(&size, sizeof size);
      incoming.push_back({clocks.now_ps + delay_ps, std::vector<unsigned char>(size)});
      read_all(incoming.back().bytes.data(), size);
    }
    int given = -1;
    if (!incoming.empty() && incoming.front().due_ps <= clocks.now_ps) {
      const std::vector<unsigned char> &bytes = incoming.front().bytes;
      given = place < bytes.size() ? bytes[place] : -1;
      if (++place == bytes.size() + GAP_BYTES) {
        incoming.pop_front();
        place = 0;
      }
    }

    int taken = 0;
    bench.rx_ctl = given >= 0;
    for (int shift : {0, 4}) {
      bench.rx_data = given >> shift & 0xF;
      clocks.until_edge(bench, bench.rx_clk);
      taken |= bench.tx_data << shift;
    }

    if (bench.tx_ctl) {
      outgoing.push_back(taken);
    } else if (const uint16_t size = outgoing.size()) {
      std::fwrite(&clocks.now_ps, sizeof clocks.now_ps, 1, stdout);
      std::fwrite(&size, sizeof size, 1, stdout);
      std::fwrite(outgoing.data(), 1, size, stdout);
      std::fflush(stdout);
      outgoing.clear();
    }
  }
}
