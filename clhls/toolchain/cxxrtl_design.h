// The C interface of a library that simulates a design with one clock, `clk`. It follows a `Model`
// and its table of `SIGNALS`, both from cxxrtl_model.py.
//
// A cycle is design_settle(), after which the outputs can be read, and then design_edge().

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Design {
  Model model;
  FILE *waveform;
  Model *recorded;
  uint64_t time_ps, half_period_ps;
};

// Logic that feeds back on itself, word by word, takes several passes.
static void converge(Model &model) {
  model.posedge_p_clk = false;
  for (model.eval(); memcmp(&model.curr, &model.next, sizeof model.curr); model.eval())
    model.curr = model.next;
}

static void record(Design &design, bool clock) {
  design.model.p_clk = {clock};
  converge(design.model);
  fprintf(design.waveform, "#%" PRIu64 "\n", design.time_ps);
  for (const Signal &signal : SIGNALS) {
    const auto *now = (const uint64_t *)((char *)&design.model + signal.offset);
    char *before = (char *)design.recorded + signal.offset;
    const size_t size = (signal.bits + 63) / 64 * sizeof *now;
    if (design.time_ps && !memcmp(before, now, size))
      continue;
    memcpy(before, now, size);
    putc('b', design.waveform);
    for (size_t bit = signal.bits; bit--;)
      putc('0' + (now[bit / 64] >> bit % 64 & 1), design.waveform);
    fprintf(design.waveform, " s%td\n", &signal - SIGNALS);
  }
  design.time_ps += design.half_period_ps;
}

// The path is that of a signal within the design, with a dot after each module.
static void declare(FILE *file, const Signal &signal, const char *previous) {
  const char *name = signal.path;
  for (const char *dot; (dot = strchr(name, '.')) && !strncmp(name, previous, dot - name + 1);)
    previous += dot - name + 1, name = dot + 1;
  for (; (previous = strchr(previous, '.')); previous++)
    fputs("$upscope $end\n", file);
  for (const char *dot; (dot = strchr(name, '.')); name = dot + 1)
    fprintf(file, "$scope module %.*s $end\n", int(dot - name), name);
  if (*name)
    fprintf(file, "$var wire %zu s%td %s $end\n", signal.bits, &signal - SIGNALS, name);
}

extern "C" {

Design *design_create() {
  Design *design = (Design *)calloc(1, sizeof(Design));
  design->model.reset();
  return design;
}

void design_destroy(Design *design) {
  if (design->waveform)
    fclose(design->waveform);
  free(design->recorded);
  free(design);
}

// A port, as `count` 32-bit words with the lowest first; null if there is no such port.
uint32_t *design_find(Design *design, const char *name, size_t *count) {
  for (const Signal &signal : SIGNALS)
    if (!strcmp(signal.path, name))
      return *count = (signal.bits + 31) / 32, (uint32_t *)((char *)&design->model + signal.offset);
  return nullptr;
}

void design_settle(Design *design) {
  if (design->waveform)
    record(*design, false);
  else if (!Model::ONE_PASS)
    converge(design->model);
  design->model.posedge_p_clk = true;
  design->model.eval();
}

void design_edge(Design *design) {
  design->model.curr = design->model.next;
  design->model.write_memories();
  if (design->waveform)
    record(*design, true);
}

bool design_record(Design *design, const char *path, uint64_t period_ps) {
  FILE *file = design->waveform = fopen(path, "w");
  if (!file)
    return false;
  design->recorded = (Model *)calloc(1, sizeof(Model));
  design->half_period_ps = period_ps / 2;
  fputs("$timescale 1 ps $end\n$scope module top $end\n", file);
  const char *previous = "";
  for (const Signal &signal : SIGNALS)
    declare(file, signal, previous), previous = signal.path;
  declare(file, {"", 0, 0}, previous);
  fputs("$upscope $end\n$enddefinitions $end\n", file);
  return true;
}

} // extern "C"
