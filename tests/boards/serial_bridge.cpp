// Clocks a board's design, with standard input on its UART's rx pin and standard output on tx.
// The arguments are the kernels' and the link's clock in MHz, the link's cycles in a bit, which
// need not be whole, and how many to run before the first byte, a zero, says that the board is up.

#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>

#include "clocks.h"

int main(int argc, char **argv) {
  Verilated::commandArgs(argc, argv);
  const double bit_cycles = std::atof(argv[3]);
  const long start_up_cycles = std::atol(argv[4]);
  Vbench bench;
  Clocks clocks;
  clocks.add(bench.clk, std::atof(argv[1]));
  clocks.add(bench.link, std::atof(argv[2]));
  std::deque<unsigned char> incoming;
  double rx_start = 0, tx_start = -1;
  int rx_frame = -1, tx_frame = 0, tx_bits = 0;
  long last_byte = 0;
  bench.rx = 1;

  for (long cycle = 0;; cycle++) {
    if (cycle == start_up_cycles) std::putchar(0);
    if (cycle % 256 == 0) {
      std::fflush(stdout);
      pollfd input = {STDIN_FILENO, POLLIN, 0};
      const bool silent = cycle - last_byte > 20 * start_up_cycles;
      if (incoming.empty() && poll(&input, 1, silent ? 1 : 0) > 0) {
        unsigned char bytes[4096];
        const ssize_t count = read(STDIN_FILENO, bytes, sizeof bytes);
        if (count <= 0) return 0;
        incoming.insert(incoming.end(), bytes, bytes + count);
      }
    }

    if (rx_frame >= 0 && cycle - rx_start >= 10 * bit_cycles) rx_frame = -1;
    if (rx_frame < 0 && !incoming.empty()) {
      rx_frame = 0x200 | incoming.front() << 1;
      incoming.pop_front();
      rx_start = last_byte = cycle;
    }
    bench.rx = rx_frame < 0 || (rx_frame >> int((cycle - rx_start) / bit_cycles) & 1);

    clocks.until_edge(bench, bench.link);
    clocks.until_edge(bench, bench.link);

    if (tx_start < 0 && !bench.tx && cycle > start_up_cycles) {
      tx_start = last_byte = cycle;
      tx_frame = tx_bits = 0;
    }
    if (tx_start >= 0 && cycle - tx_start >= (tx_bits + 0.5) * bit_cycles) {
      tx_frame |= bench.tx << tx_bits;
      if (++tx_bits == 10) {
        if (bench.tx) std::putchar(tx_frame >> 1 & 0xFF);
        tx_start = -1;
      }
    }
  }
}
