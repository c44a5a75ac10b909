// The clocks of a simulated board, which take the place of its PLLs.

#include <cstdlib>
#include <vector>

#include "Vbench.h"

class Clocks {
public:
  long now_ps = 0;

  void add(CData &pin, double mhz) { clocks.push_back({&pin, 0.5e6 / mhz, 0}); }

  // Gives every edge up to the next one of `pin`, and that too.
  void until_edge(Vbench &bench, CData &pin) {
    for (const CData before = pin; pin == before; bench.eval()) {
      now_ps = clocks[0].next_ps();
      for (const Clock &clock : clocks)
        now_ps = std::min(now_ps, clock.next_ps());
      for (Clock &clock : clocks)
        if (clock.next_ps() == now_ps)
          *clock.pin = ++clock.edges & 1;
    }
  }

private:
  struct Clock {
    CData *pin;
    double half_ps;
    long edges;

    long next_ps() const { return long((edges + 1) * half_ps); }
  };
  std::vector<Clock> clocks;
};
