#include <cmath>

#include <utility>

#include "base/error.h"
#include "cpu/encoded_rows.h"
#include "cpu/ops.h"

// Rows are grouped by expert, so that each expert's weights are read once for a step. A row's results are
// added in the order of the experts' numbers, whatever other rows there are.
namespace hearth::cpu {
namespace {

struct Choice {
  uint32_t expert;
  float weight;
};

// The rows of one expert: a range of slots.
struct Group {
  uint32_t expert;
  uint32_t first_slot;
  uint32_t rows;
};

// The op's part of the shared scratch. A slot is one row's visit to one expert.
struct Scratch {
  Scratch(const Experts& op, const Plan& plan, size_t rows)
      : hidden_width(plan.matrices[op.experts[0].gate.matrix].rows),
        hidden_stride(round_up(hidden_width, kLongestStrip) + 16),
        inputs(op.input.width),
        hidden(hidden_width) {
    inputs.need(plan.matrices[op.experts[0].gate.matrix].type);
    inputs.need(plan.matrices[op.experts[0].up.matrix].type);
    hidden.need(plan.matrices[op.experts[0].down.matrix].type);
    const auto reserve = [&](size_t size) { return std::exchange(bytes, bytes + round_up(size, 64)); };
    const size_t slots = rows * op.used;
    inputs_at = reserve(inputs.bytes(rows));
    choices_at = reserve(slots * sizeof(Choice));
    next_slots_at = reserve(op.experts.size() * sizeof(uint32_t));
    groups_at = reserve(op.experts.size() * sizeof(Group));
    slot_rows_at = reserve(slots * sizeof(uint32_t));
    slot_weights_at = reserve(slots * sizeof(float));
    hidden_floats_at = reserve(slots * hidden_stride * sizeof(float));
    hidden_at = reserve(hidden.bytes(slots));
  }

  size_t hidden_width;
  size_t hidden_stride;
  EncodedRows inputs;
  EncodedRows hidden;
  size_t bytes = 0;
  size_t inputs_at, choices_at, next_slots_at, groups_at, slot_rows_at, slot_weights_at, hidden_floats_at,
      hidden_at;
};

// Keeps the best scores in falling order; a tie goes to the lower number.
void choose(const Experts& op, const float* scores, std::span<Choice> chosen) {
  size_t count = 0;
  for (uint32_t expert = 0; expert < op.experts.size(); ++expert) {
    if (count == chosen.size() && !(scores[expert] > chosen.back().weight)) continue;
    size_t place = count == chosen.size() ? count - 1 : count++;
    for (; place > 0 && scores[expert] > chosen[place - 1].weight; --place) chosen[place] = chosen[place - 1];
    chosen[place] = {expert, scores[expert]};
  }
  const float peak = chosen[0].weight;
  float total = 0;
  for (Choice& choice : chosen) {
    choice.weight = std::exp(choice.weight - peak);
    if (op.renormalize) total += choice.weight;
  }
  for (size_t expert = 0; !op.renormalize && expert < op.experts.size(); ++expert)
    total += std::exp(scores[expert] - peak);
  for (Choice& choice : chosen) choice.weight *= op.experts[choice.expert].down.scale / total;
}

class ExpertStep {
 public:
  ExpertStep(const Experts& op, const Workspace& space)
      : op_(op), space_(space), scratch_(op, space.plan, space.rows) {}

  void run() {
    scratch_.inputs.fill(space_, norm_task(op_.norm), space_.row(op_.input, 0), space_.stride(op_.input),
                         space_.rows, at<char>(scratch_.inputs_at));
    route();
    expand();
    scratch_.hidden.fill(space_, {}, at<float>(scratch_.hidden_floats_at), scratch_.hidden_stride,
                         space_.rows * op_.used, at<char>(scratch_.hidden_at));
    contract();
  }

 private:
  template <class T>
  T* at(size_t offset) const {
    return reinterpret_cast<T*>(space_.shared_scratch() + offset);
  }

  void route() {
    const std::span choices(at<Choice>(scratch_.choices_at), space_.rows * op_.used);
    space_.for_each_row(space_.rows, op_.output.width, [&](size_t row, size_t /*thread*/) {
      choose(op_, space_.row(op_.scores, row), choices.subspan(row * op_.used, op_.used));
      if (op_.combine == Combine::Store) std::fill_n(space_.row(op_.output, row), op_.output.width, 0.0F);
    });

    const std::span next_slots(at<uint32_t>(scratch_.next_slots_at), op_.experts.size());
    std::ranges::fill(next_slots, 0);
    for (const Choice& choice : choices) ++next_slots[choice.expert];
    auto* groups = at<Group>(scratch_.groups_at);
    size_t count = 0;
    for (uint32_t expert = 0, slot = 0; expert < next_slots.size(); ++expert) {
      if (next_slots[expert] != 0) groups[count++] = {expert, slot, next_slots[expert]};
      slot += std::exchange(next_slots[expert], slot);
    }
    groups_ = {groups, count};
    for (size_t index = 0; index < choices.size(); ++index) {
      const uint32_t slot = next_slots[choices[index].expert]++;
      at<uint32_t>(scratch_.slot_rows_at)[slot] = index / op_.used;
      at<float>(scratch_.slot_weights_at)[slot] = choices[index].weight;
    }
  }

  const char* first_weights(const ProductTask& task) const {
    return task.weights +
           task.first_strip * space_.kernels.strip_rows * packed_row_bytes(task.type, task.columns);
  }

  // hidden = gate * up, for every slot
  void expand() const {
    const size_t strips = divide_up(scratch_.hidden_width, space_.kernels.strip_rows);
    const size_t parts = std::min(strips, divide_up(8 * space_.pool.threads(), groups_.size()));
    const size_t units = groups_.size() * parts;
    const auto task_of = [&](size_t unit, bool gate, size_t thread) {
      const Group& group = groups_[unit / parts];
      const Experts::Expert& expert = op_.experts[group.expert];
      ProductTask task =
          scratch_.inputs.task(space_, gate ? expert.gate : expert.up, unit % parts, parts, thread);
      task.rows = group.rows;
      task.input_rows = at<uint32_t>(scratch_.slot_rows_at) + group.first_slot;
      task.outputs = at<float>(scratch_.hidden_floats_at) + group.first_slot * scratch_.hidden_stride;
      task.output_stride = scratch_.hidden_stride;
      task.combine = gate ? Combine::Store : Combine::Multiply;
      return task;
    };
    space_.pool.for_each(units, [&](size_t unit, size_t thread) {
      ProductTask gate = task_of(unit, true, thread);
      ProductTask up = task_of(unit, false, thread);
      gate.upcoming = first_weights(up);
      if (unit + 1 < units) up.upcoming = first_weights(task_of(unit + 1, true, thread));
      space_.kernels.multiply(gate);
      space_.kernels.multiply(up);
    });
  }

  // output += weight * down(hidden). A unit owns a range of the output's columns, and visits every expert.
  void contract() const {
    const size_t strips = divide_up(op_.output.width, space_.kernels.strip_rows);
    const size_t units = std::min(strips, (space_.rows == 1 ? 2 : 4) * space_.pool.threads());
    space_.pool.for_each(units, [&](size_t unit, size_t thread) {
      const auto task_of = [&](const Group& group) {
        return scratch_.hidden.task(space_, op_.experts[group.expert].down, unit, units, thread);
      };
      for (size_t index = 0; index < groups_.size(); ++index) {
        const Group& group = groups_[index];
        ProductTask task = task_of(group);
        if (index + 1 < groups_.size()) task.upcoming = first_weights(task_of(groups_[index + 1]));
        task.rows = group.rows;
        task.inputs += group.first_slot * task.input_stride;
        task.outputs = space_.row(op_.output, 0);
        task.output_stride = space_.stride(op_.output);
        task.output_rows = at<uint32_t>(scratch_.slot_rows_at) + group.first_slot;
        task.row_scales = at<float>(scratch_.slot_weights_at) + group.first_slot;
        task.combine = Combine::Add;
        space_.kernels.multiply(task);
      }
    });
  }

  const Experts& op_;
  const Workspace& space_;
  Scratch scratch_;
  std::span<const Group> groups_;
};

}  // namespace

Needs needs_of(const Experts& op, const Plan& plan, const Settings& settings) {
  const Scratch scratch(op, plan, settings.rows);
  Needs needs{scratch.bytes, std::max(scratch.inputs.private_bytes(), scratch.hidden.private_bytes())};
  for (const Experts::Expert& expert : op.experts) {
    for (const auto part : {&Experts::Expert::gate, &Experts::Expert::up, &Experts::Expert::down}) {
      const MatrixId id = (expert.*part).matrix;
      if (plan.matrices[id].type != plan.matrices[(op.experts[0].*part).matrix].type) {
        fail("the experts of a layer have different types, which is not supported");
      }
      needs.packed.push_back(id);
    }
  }
  return needs;
}

void run(const Experts& op, Workspace& space) { ExpertStep(op, space).run(); }

}  // namespace hearth::cpu
