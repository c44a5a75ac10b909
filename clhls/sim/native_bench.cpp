// The clock loop of the native simulator, with its memory and streams. It is compiled once, and
// reaches a design through the functions in cxxrtl_design.h. The memories follow memory_model.py
// statement for statement, so that both simulators count the same cycles.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

namespace {

// A port is 32-bit words, the lowest first.
using Port = uint32_t *;

struct Design {
  void *self;
  Port (*find)(void *, const char *, size_t *);
  void (*settle)(void *);
  void (*edge)(void *);

  Port port(const std::string &name, size_t *words = nullptr) const {
    size_t unused;
    return find(self, name.c_str(), words ? words : &unused);
  }
};

// A latency of 0 asks for a `WordMemory`.
struct MemorySettings {
  uint64_t beat_bytes, latency, threshold, seed, outstanding, filler;
};

struct Storage {
  uint8_t *bytes;
  uint64_t size;
};

constexpr int PAUSE_BITS = 12;
constexpr size_t MAX_BEAT_BYTES = 128;
using Word = std::array<uint8_t, MAX_BEAT_BYTES>;

struct AddressPorts {
  Port valid, ready, address, length, size;

  AddressPorts(const Design &design, const std::string &prefix)
      : valid(design.port(prefix + "valid")), ready(design.port(prefix + "ready")),
        address(design.port(prefix + "addr")), length(design.port(prefix + "len")),
        size(design.port(prefix + "size")) {}
};

struct Burst {
  uint64_t address, beats, size_log2;

  explicit Burst(const AddressPorts &ports)
      : address(*ports.address), beats(*ports.length + 1), size_log2(*ports.size) {}
};

struct Pauses {
  uint64_t threshold, random;

  std::array<bool, 5> draw() {
    std::array<bool, 5> go = {{true, true, true, true, true}};
    if (!threshold)
      return go;
    uint64_t bits = random += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    for (int channel = 0; channel < 5; channel++)
      go[channel] = (bits >> PAUSE_BITS * channel & ((1 << PAUSE_BITS) - 1)) >= threshold;
    return go;
  }
};

class WordMemory {
public:
  WordMemory(const Design &design, const MemorySettings &settings)
      : beat_bytes(settings.beat_bytes), filler(settings.filler),
        pauses{settings.threshold, settings.seed},
        pause(design.port("ram_pause")), answer(design.port("ram_answer")),
        access(design.port("ram_access")), write(design.port("ram_write")),
        word(design.port("ram_word")), data(design.port("ram_data")),
        mask(design.port("ram_mask")), answered(design.port("ram_answered")) {}

  void drive() {
    *pause = !pauses.draw()[0];
    if (!answers.empty())
      std::memcpy(answer, answers.front().data(), beat_bytes);
  }

  void sample(Storage storage) {
    if (*answered)
      answers.pop_front();
    if (!*access)
      return;
    answers.emplace_back();
    for (uint64_t byte = 0, at = *word * beat_bytes; byte < beat_bytes; byte++, at++) {
      if (at < storage.size && *write && mask[byte / 32] >> byte % 32 & 1)
        storage.bytes[at] = data[byte / 4] >> byte % 4 * 8;
      answers.back()[byte] = at < storage.size ? storage.bytes[at] : filler;
    }
  }

private:
  uint64_t beat_bytes;
  uint8_t filler;
  Pauses pauses;
  std::deque<Word> answers;
  Port pause, answer, access, write, word, data, mask, answered;
};

class Memory {
public:
  Memory(const Design &design, const MemorySettings &settings)
      : settings(settings), pauses{settings.threshold, settings.seed},
        ar(design, "m_axi_ar"), aw(design, "m_axi_aw"),
        rvalid(design.port("m_axi_rvalid")), rready(design.port("m_axi_rready")),
        rdata(design.port("m_axi_rdata")), rlast(design.port("m_axi_rlast")),
        wvalid(design.port("m_axi_wvalid")), wready(design.port("m_axi_wready")),
        wdata(design.port("m_axi_wdata")), wstrb(design.port("m_axi_wstrb")),
        bvalid(design.port("m_axi_bvalid")), bready(design.port("m_axi_bready")),
        busy(design.port("memory_busy")) {}

  void drive() {
    const std::array<bool, 5> go = pauses.draw();
    *ar.ready = go[0] && reads < settings.outstanding;
    *aw.ready = go[1] && writes < settings.outstanding;
    *wready = go[2];
    if (!showing_beat && go[3] && !read_beats.empty() && read_beats.front().due <= now) {
      showing_beat = true;
      std::memcpy(rdata, read_beats.front().data.data(), settings.beat_bytes);
      *rlast = read_beats.front().last;
    }
    if (!showing_response && go[4] && !responses.empty())
      showing_response = responses.front().due <= now;
    *rvalid = showing_beat;
    *bvalid = showing_response;
    *busy = reads || writes;
  }

  void sample(Storage storage) {
    if (*ar.ready && *ar.valid)
      read(Burst(ar), storage);
    if (showing_beat && *rready) {
      reads -= read_beats.front().last;
      read_beats.pop_front();
      showing_beat = false;
    }
    if (*aw.ready && *aw.valid) {
      write_bursts.emplace_back(aw);
      writes++;
    }
    if (*wready && *wvalid) {
      write_beats.emplace_back();
      std::memcpy(write_beats.back().data.data(), wdata, settings.beat_bytes);
      std::copy_n(wstrb, (settings.beat_bytes + 31) / 32, write_beats.back().strobes.data());
    }
    while (!write_bursts.empty() && write_bursts.front().beats <= write_beats.size())
      complete_write();
    if (showing_response) {
      write(responses.front().beats, storage);
      if (*bready) {
        responses.pop_front();
        writes--;
        showing_response = false;
      }
    }
    now++;
  }

private:
  struct ReadBeat {
    uint64_t due;
    bool last;
    Word data;
  };
  struct WriteBeat {
    uint64_t line;
    Word data;
    std::array<uint32_t, MAX_BEAT_BYTES / 32> strobes;
  };
  struct Response {
    uint64_t due;
    std::vector<WriteBeat> beats;
  };

  uint64_t line(const Burst &burst, uint64_t beat) const {
    return (burst.address + (beat << burst.size_log2)) & ~(settings.beat_bytes - 1);
  }

  uint64_t bytes_inside(uint64_t start, Storage storage) const {
    return start < storage.size ? std::min(settings.beat_bytes, storage.size - start) : 0;
  }

  void read(const Burst &burst, Storage storage) {
    for (uint64_t beat = 0; beat < burst.beats; beat++) {
      read_beats.push_back({now + settings.latency, beat + 1 == burst.beats, {}});
      Word &data = read_beats.back().data;
      data.fill(settings.filler);
      const uint64_t start = line(burst, beat);
      if (const uint64_t inside = bytes_inside(start, storage))
        std::memcpy(data.data(), storage.bytes + start, inside);
    }
    reads++;
  }

  void complete_write() {
    const Burst burst = write_bursts.front();
    write_bursts.pop_front();
    responses.push_back({now + settings.latency, {}});
    for (uint64_t beat = 0; beat < burst.beats; beat++) {
      write_beats.front().line = line(burst, beat);
      responses.back().beats.push_back(write_beats.front());
      write_beats.pop_front();
    }
  }

  void write(std::vector<WriteBeat> &beats, Storage storage) {
    for (const WriteBeat &beat : beats)
      for (uint64_t byte = 0; byte < bytes_inside(beat.line, storage); byte++)
        if (beat.strobes[byte / 32] >> byte % 32 & 1)
          storage.bytes[beat.line + byte] = beat.data[byte];
    beats.clear();
  }

  MemorySettings settings;
  Pauses pauses;
  uint64_t now = 0, reads = 0, writes = 0;
  bool showing_beat = false, showing_response = false;
  std::deque<ReadBeat> read_beats;
  std::deque<Burst> write_bursts;
  std::deque<WriteBeat> write_beats;
  std::deque<Response> responses;
  AddressPorts ar, aw;
  Port rvalid, rready, rdata, rlast, wvalid, wready, wdata, wstrb, bvalid, bready, busy;
};

struct Stream {
  bool inward;
  size_t element_words;
  Port valid, ready, payload;
  std::deque<uint32_t> words;

  Stream(const Design &design, const std::string &prefix, bool inward)
      : inward(inward), valid(design.port(prefix + "_valid")),
        ready(design.port(prefix + "_ready")),
        payload(design.port(prefix + "_payload", &element_words)) {}

  uint64_t available() const { return words.size() / element_words; }

  void drive() {
    if (!inward)
      *ready = 1;
    else if ((*valid = !words.empty()))
      std::copy_n(words.begin(), element_words, payload);
  }

  void sample() {
    if (!*valid || !*ready)
      return;
    if (inward)
      words.erase(words.begin(), words.begin() + element_words);
    else
      words.insert(words.end(), payload, payload + element_words);
  }
};

struct Bench {
  Design design;
  Port events;
  std::vector<Memory> memories; // this and the next hold at most one between them
  std::vector<WordMemory> word_memories;
  std::vector<Stream> streams;
};

} // namespace

extern "C" {

// `directions` has an 'i' or an 'o' for each stream. `settings` is null if there is no memory.
Bench *bench_create(const Design *design, const MemorySettings *settings, const char *directions) {
  Bench *bench = new Bench{*design, design->port("events"), {}, {}, {}};
  if (settings && settings->latency)
    bench->memories.emplace_back(*design, *settings);
  else if (settings)
    bench->word_memories.emplace_back(*design, *settings);
  for (size_t number = 0; directions[number]; number++)
    bench->streams.emplace_back(*design, "io" + std::to_string(number), directions[number] == 'i');
  return bench;
}

void bench_destroy(Bench *bench) { delete bench; }

// The edge that ends a cycle is given only when the next one starts, so the host can look at the
// last cycle's outputs. `awaited` is negative if no stream is.
uint64_t bench_run(Bench *bench, uint64_t cycles, uint8_t *bytes, uint64_t size, int64_t awaited,
                   uint64_t count) {
  for (uint64_t cycle = 0; cycle < cycles; cycle++) {
    bench->design.edge(bench->design.self);
    for (Memory &memory : bench->memories)
      memory.drive();
    for (WordMemory &memory : bench->word_memories)
      memory.drive();
    for (Stream &stream : bench->streams)
      stream.drive();
    bench->design.settle(bench->design.self);
    for (Memory &memory : bench->memories)
      memory.sample({bytes, size});
    for (WordMemory &memory : bench->word_memories)
      memory.sample({bytes, size});
    for (Stream &stream : bench->streams)
      stream.sample();
    if (*bench->events || (awaited >= 0 && bench->streams[awaited].available() >= count))
      return cycle + 1;
  }
  return cycles;
}

void bench_send(Bench *bench, uint64_t stream, const uint32_t *words, uint64_t count) {
  std::deque<uint32_t> &queue = bench->streams[stream].words;
  queue.insert(queue.end(), words, words + count);
}

uint64_t bench_available(Bench *bench, uint64_t stream) {
  return bench->streams[stream].available();
}

void bench_collect(Bench *bench, uint64_t stream, uint32_t *words) {
  std::deque<uint32_t> &queue = bench->streams[stream].words;
  std::copy(queue.begin(), queue.end(), words);
  queue.clear();
}

} // extern "C"
