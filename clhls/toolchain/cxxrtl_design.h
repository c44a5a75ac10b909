// What turns CXXRTL's model of a design with one clock, `clk`, into a library with a C interface.
// A cycle is design_settle(), after which the outputs can be read, and then design_edge().

#include <cxxrtl/cxxrtl.h>
#ifdef CLHLS_VCD
#include <cstdio>
#include <cxxrtl/cxxrtl_vcd.h>
#endif

namespace clhls {

struct Port {
  const char *name;
  uint32_t *words;
  size_t count;
};

template <size_t Bits> Port port(const char *name, cxxrtl::value<Bits> &value) {
  return {name, value.data, value.chunks};
}

template <size_t Bits> Port port(const char *name, cxxrtl::wire<Bits> &wire) {
  return port(name, wire.curr);
}

template <class Model> struct Design {
  Model model;
  std::vector<Port> ports;
  // One evaluation gives both the outputs and the next state, unless logic feeds back on itself
  // word by word. CXXRTL knows which, and says so from every eval().
  bool one_pass = model.Model::eval();

  uint32_t *find(const char *name, size_t *count) {
    for (const Port &port : ports)
      if (!std::strcmp(port.name, name))
        return *count = port.count, port.words;
    return nullptr;
  }

  void settle() {
    if (!one_pass || recording()) {
      model.p_clk.data[0] = 0;
      model.step();
      record();
    }
    model.prev_p_clk.data[0] = 0;
    model.p_clk.data[0] = 1;
    model.Model::eval();
  }

  void edge() {
    model.Model::commit();
    if (recording()) {
      model.step();
      record();
    }
  }

#ifdef CLHLS_VCD
  cxxrtl::debug_items items;
  cxxrtl::vcd_writer writer;
  std::unique_ptr<FILE, int (*)(FILE *)> file{nullptr, std::fclose};
  uint64_t time_ps = 0, half_period_ps = 0;

  bool recording() const { return bool(file); }

  bool start_recording(const char *path, uint64_t period_ps) {
    file.reset(std::fopen(path, "w"));
    half_period_ps = period_ps / 2;
    model.debug_info(&items, nullptr, "top ");
    writer.timescale(1, "ps");
    writer.add_without_memories(items);
    return recording();
  }

  void record() {
    if (!recording())
      return;
    writer.sample(time_ps);
    time_ps += half_period_ps;
    std::fwrite(writer.buffer.data(), 1, writer.buffer.size(), file.get());
    writer.buffer.clear();
  }
#else
  bool recording() const { return false; }
  bool start_recording(const char *, uint64_t) { return false; }
  void record() {}
#endif
};

} // namespace clhls

// The arguments after the first are clhls::port() calls on members of `model`.
#define CLHLS_EXPORT(Model, ...)                                                                   \
  using Design = clhls::Design<Model>;                                                             \
  extern "C" {                                                                                     \
  Design *design_create() {                                                                        \
    Design *design = new Design;                                                                   \
    Model &model = design->model;                                                                  \
    design->ports = {__VA_ARGS__};                                                                 \
    return design;                                                                                 \
  }                                                                                                \
  void design_destroy(Design *design) { delete design; }                                           \
  uint32_t *design_find(Design *design, const char *name, size_t *count) {                         \
    return design->find(name, count);                                                              \
  }                                                                                                \
  void design_settle(Design *design) { design->settle(); }                                         \
  void design_edge(Design *design) { design->edge(); }                                             \
  bool design_record(Design *design, const char *path, uint64_t period_ps) {                       \
    return design->start_recording(path, period_ps);                                               \
  }                                                                                                \
  }
