#include "stillgraph/engine/backends/cuda/steps/region_code.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"

namespace stillgraph::internal::cuda {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::SubstituteAndAppend;
using Instruction = Region::Instruction;

// Rounding the rank up gives most regions the same Walk type, so more of them share a source.
int WalkRank(const Region& region) { return std::max<int>(region.shape.size(), 4); }

// "floor_divide" becomes "FloorDivide".
std::string CamelCase(std::string_view name) {
  std::string result;
  for (const std::string_view word : absl::StrSplit(name, '_')) {
    result += absl::ascii_toupper(word[0]);
    result += word.substr(1);
  }
  return result;
}

bool IsTranscendentalMap(const Instruction& instruction) {
  return instruction.kind == Instruction::kMap && IsTranscendental(instruction.fn) &&
         IsFloat(instruction.dtype);
}

bool GivesPosition(const Region::Reduction& reduction) {
  return reduction.fn == ReduceFn::kArgMin || reduction.fn == ReduceFn::kArgMax;
}

// Chooses enough lanes for the widest tensor to move in 16-byte accesses, as far as code size and
// registers allow.
int LanesFor(const RegionCode& code) {
  const Region& region = *code.region;
  int widest = 1, length = 0, state_bytes = 0;
  const auto moves = [&](DType dtype) {
    widest = std::max(widest, ByteSize(dtype));
    length += 4;
  };
  for (const Region::Load& load : region.loads) {
    if (load.literal == nullptr) moves(load.source.dtype);
  }
  for (const Region::Gather& gather : region.gathers) moves(gather.table.dtype);
  for (const Region::Store& store : region.stores) moves(store.target.dtype);
  for (const Instruction& each : region.body)
    length += IsTranscendentalMap(each) || each.kind == Instruction::kGather ? 8 : 1;
  for (const Region::Reduction& reduction : region.reductions) {
    if (code.IsWhole(reduction) || code.ends_reduced) continue;
    const bool is_narrow =
        reduction.fn == ReduceFn::kSum && ByteSize(region.body[reduction.value].dtype) <= 2;
    state_bytes += is_narrow ? 4 : std::max(StateBytes(region, reduction), 4);
  }
  // A pure reduction runs fewer threads, so each must have more loads in flight.
  const int pack_bytes = region.stores.empty() && !region.reductions.empty() ? 32 : 16;
  int lanes = std::min(pack_bytes / widest, region.composites.empty() ? 16 : 8);
  while (lanes > 1 && (lanes * length > 512 || lanes * state_bytes > 256)) lanes /= 2;
  return lanes;
}

std::vector<int> AxisOrder(const RegionCode& code) {
  const AxisSet reduced = code.tiled ? code.region->reduced_axes : 0;
  std::vector<int> order(code.region->shape.size());
  for (int axis = 0; axis < order.size(); ++axis) order[axis] = axis;
  std::stable_partition(order.begin(), order.begin() + std::bit_width(reduced),
                        [&](int axis) { return !Contains(reduced, axis); });
  return order;
}

// The kernel is a loop over tiles, around a loop over packs, around a loop over lanes. Each part of
// the region adds lines before and after some of those.
class Printer {
 public:
  explicit Printer(RegionCode& code) : code_(code), region_(*code.region) {}

  std::string Print() && {
    const std::string loops = region_.composites.empty() ? OverElements() : OverRows();
    return Indented(StrCat("constexpr int kLanes = ", code_.lanes, ";\n", kernel_.before, loops,
                           kernel_.after));
  }

 private:
  struct Around {
    std::string before, after;
  };

  std::string OverElements() {
    const std::string pack = OnePack(std::vector<bool>(region_.body.size(), true));
    if (code_.tiled) {
      const std::string packs = Loop("for (i64 at = tile.begin; at < tile.end; at += tile.step())",
                                     "const Lanes lanes = tile.At(at);\n" + pack);
      return Loop("for (Tile tile(a.sizes.tiling, kLanes); tile.Next();)",
                  tile_.before + packs + tile_.after);
    }
    return Loop(
        "for (i64 at = ThreadInGrid() * kLanes; at < a.sizes.elements; at += ThreadsInGrid() * "
        "kLanes)",
        "const Lanes lanes = {at, int(Minimum<i64>(kLanes, a.sizes.elements - at))};\n" + pack);
  }

  // Goes over each row twice: for what does not depend on the row instruction, and for what does.
  std::string OverRows() {
    std::vector<bool> later(region_.body.size());
    int operand = -1;
    for (int i = 0; const Instruction& each : region_.body) {
      if (each.kind == Instruction::kComposite) operand = each.operands[0];
      later[i++] =
          each.kind == Instruction::kComposite ||
          std::ranges::any_of(each.operands, [&](int value) -> bool { return later[value]; });
    }
    std::vector<bool> earlier = later;
    earlier.flip();
    const prim::Composite& row = region_.composites[0];
    std::string text = "row.ForEachPack([&](Lanes lanes, Pack<f32, kLanes>& kept) {\n";
    StrAppend(&text, Indented(OnePack(earlier, operand)), "});\n");
    StrAppend(&text, "const auto finish = ", CamelCase(row.name), "(row");
    for (const prim::Composite::Attribute& each : row.attributes)
      StrAppend(&text, ", ", Literal(DType::kF64, &std::get<double>(each.value)));
    StrAppend(&text, ");\nrow.ForEachPack([&](Lanes lanes, const Pack<f32, kLanes> kept) {\n");
    StrAppend(&text, Indented(OnePack(later)), "});\n");
    return Loop("for (Row<kLanes> row(a.sizes.rows); row.Next();)", text);
  }

  // The code that stores, reduces and checks the `chosen` values of one pack, and keeps one more
  // for a row instruction.
  std::string OnePack(const std::vector<bool>& chosen, int kept = -1) {
    pack_ = {};
    each_lane_.clear();
    std::vector<bool> needed(chosen.size());
    if (kept >= 0) needed[kept] = true;
    const auto for_each_sink = [&](const auto& visit) {
      const auto among = [&](const auto& sinks) {
        for (int i = 0; i < sinks.size(); ++i) {
          if (chosen[sinks[i].value]) visit(sinks[i], i);
        }
      };
      among(region_.stores);
      among(region_.reductions);
      among(region_.checks);
    };
    for_each_sink([&](const auto& sink, int) { needed[sink.value] = true; });
    for (size_t i = needed.size(); i-- > 0;) {
      if (!needed[i] || region_.body[i].kind == Instruction::kComposite) continue;
      for (const int operand : region_.body[i].operands) needed[operand] = true;
    }

    for (int i = 0; i < region_.body.size(); ++i) {
      if (!needed[i]) continue;
      const std::string value = Expression(region_.body[i], i);
      SubstituteAndAppend(&each_lane_, "const $0 r$1 = $2;\n", region_.body[i].dtype, i, value);
    }
    for_each_sink([&](const auto& sink, int i) { Add(sink, i); });
    if (kept >= 0) {
      pack_.before += "Pack<f32, kLanes> operand = {};\n";
      SubstituteAndAppend(&each_lane_, "operand.Set(lane, r$0);\n", kept);
      pack_.after += "kept = operand;\n";
    }
    return StrCat(pack_.before, "#pragma unroll\n",
                  Loop("for (int lane = 0; lane < kLanes; ++lane)", each_lane_), pack_.after);
  }

  static std::string Literal(DType dtype, const void* value) {
    uint64_t bits = 0;
    std::memcpy(&bits, value, ByteSize(dtype));
    return StrCat("FromBits<", dtype, ">(0x", absl::Hex(bits), ")");
  }
  static std::string Indented(std::string_view lines) {
    std::string text;
    for (const std::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty()))
      StrAppend(&text, "  ", line, "\n");
    return text;
  }
  static std::string Loop(std::string_view head, std::string_view body) {
    return StrCat(head, " {\n", Indented(body), "}\n");
  }

  std::string WalkOf(const Access* access) {
    auto found = std::ranges::find(code_.accesses, access);
    if (found == code_.accesses.end()) found = code_.accesses.insert(found, access);
    return StrCat("a.walks[", found - code_.accesses.begin(), "]");
  }

  std::string Loaded(const Access& source, int id) {
    SubstituteAndAppend(&pack_.before, "const auto in$0 = Load<$1, kLanes>($2, lanes);\n", id,
                        source.dtype, WalkOf(&source));
    return StrCat("in", id, "[lane]");
  }

  std::string Expression(const Instruction& instruction, int id) {
    const std::string operands =
        absl::StrJoin(instruction.operands, ", ",
                      [](std::string* out, int operand) { StrAppend(out, "r", operand); });
    if (instruction.kind == Instruction::kMap) {
      if (instruction.fn == MapFn::kCast)
        return StrCat("Cast<", instruction.dtype, ">(", operands, ")");
      if (instruction.fn == MapFn::kBitCast)
        return StrCat("FromBits<", instruction.dtype, ">(ToBits(", operands, "))");
      return StrCat(CamelCase(NameOf(instruction.fn)), "(", operands, ")");
    }
    if (instruction.kind == Instruction::kComposite) return "finish(kept[lane])";
    if (instruction.kind == Instruction::kGather) {
      const Region::Gather& gather = region_.gathers[instruction.entry];
      const std::string index = gather.indices ? Loaded(*gather.indices, id) : operands;
      return absl::Substitute("Gather<$0>($1, a.tables[$2], lanes, lane, $3)", instruction.dtype,
                              WalkOf(&gather.table), instruction.entry, index);
    }
    const Region::Load& load = region_.loads[instruction.entry];
    return load.literal ? Literal(instruction.dtype, load.literal) : Loaded(load.source, id);
  }

  void Add(const Region::Store& store, int i) {
    SubstituteAndAppend(&pack_.before, "Pack<$0, kLanes> out$1 = {};\n",
                        region_.body[store.value].dtype, i);
    SubstituteAndAppend(&each_lane_, "out$0.Set(lane, r$1);\n", i, store.value);
    SubstituteAndAppend(&pack_.after, "Store($0, lanes, out$1);\n", WalkOf(&store.target), i);
  }

  void Add(const Region::Reduction& reduction, int i) {
    const bool whole = code_.IsWhole(reduction);
    Around& life = whole ? kernel_ : tile_;
    SubstituteAndAppend(&kernel_.before, "static_assert(sizeof($0::State) == $1);\n",
                        ReducerOf(region_, reduction), StateBytes(region_, reduction));
    SubstituteAndAppend(&life.before,
                        whole || code_.ends_reduced ? "Together<$0> reducer$1;\n"
                                                    : "Apart<$0, kLanes> reducer$1;\n",
                        ReducerOf(region_, reduction), i);
    SubstituteAndAppend(&pack_.before, "$0 terms$1[kLanes];\n", region_.body[reduction.value].dtype,
                        i);
    SubstituteAndAppend(&each_lane_, "terms$0[lane] = r$1;\n", i, reduction.value);
    const bool out_of_order = whole && code_.tiled && GivesPosition(reduction);
    SubstituteAndAppend(&pack_.after, "reducer$0.Take(terms$0, $1);\n", i,
                        out_of_order ? "lanes, " + WalkOf(nullptr) : "lanes.count, at");
    SubstituteAndAppend(&life.after, "reducer$0.Write(a.reduced[$0]$1);\n", i,
                        whole ? "" : ", tile");
  }

  void Add(const Region::Check& check, int i) {
    const std::string element =
        code_.tiled ? StrCat("Locate(", WalkOf(nullptr), ", lanes.first + lane).offset")
                    : "lanes.first + lane";
    SubstituteAndAppend(&kernel_.before, "Failure failure$0;\n", i);
    SubstituteAndAppend(&each_lane_, "if (r$0 && lane < lanes.count) failure$1.Note($2);\n",
                        check.value, i, element);
    SubstituteAndAppend(&kernel_.after, "failure$0.Report(a.sizes.record + a.checks[$0]);\n", i);
  }

  RegionCode& code_;
  const Region& region_;
  Around kernel_, tile_, pack_;
  std::string each_lane_;
};

}  // namespace

RegionLimits LimitsFor(const Region& region) {
  // A kernel may have 32,764 bytes of arguments. This leaves room for the others, and for a part
  // that runs a little over its limit.
  const int walks = 30000 / WalkBytes(WalkRank(region)) - 8;
  return {.instructions = 256, .accesses = std::min(walks, 32)};
}

std::string ReducerOf(const Region& region, const Region::Reduction& reduction) {
  return StrCat(CamelCase(NameOf(reduction.fn)), "<", region.body[reduction.value].dtype, ">");
}

int StateBytes(const Region& region, const Region::Reduction& reduction) {
  if (reduction.fn == ReduceFn::kMin || reduction.fn == ReduceFn::kMax) {
    return ByteSize(region.body[reduction.value].dtype);
  }
  return reduction.fn == ReduceFn::kM2 ? 32 : GivesPosition(reduction) ? 16 : 8;
}

RegionCode::RegionCode(const Region& source) : region(&source), rank(WalkRank(source)) {
  tiled = !std::ranges::all_of(source.reductions, [&](const auto& each) { return IsWhole(each); });
  ends_reduced = tiled && Contains(source.reduced_axes, source.shape.size() - 1);
  lanes = LanesFor(*this);
  order = AxisOrder(*this);
  if (std::ranges::any_of(source.body, IsTranscendentalMap) || !source.composites.empty())
    files.emplace_back("transcendental.cuh");
  if (!source.composites.empty()) files.emplace_back("rows.cuh");
  if (!source.reductions.empty()) files.emplace_back("reduce.cuh");
  body = Printer(*this).Print();
  if (accesses.empty()) accesses.push_back(nullptr);
  arguments_type =
      absl::Substitute("RegionArguments<$0, $1, $2, $3, $4>", rank, accesses.size(),
                       source.gathers.size(), source.reductions.size(), source.checks.size());
}

}  // namespace stillgraph::internal::cuda
