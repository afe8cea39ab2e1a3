// Runs a compiled template.
#include "jinja/template.h"

#include <algorithm>
#include <utility>

#include "jinja/lexer.h"
#include "jinja/print.h"
#include "jinja/syntax.h"

namespace hearth::jinja {

struct Binding {
  uint32_t symbol;
  Value value;
};

// A macro with the local variables that it could see where it was defined.
struct Closure {
  const Node* node;
  std::span<const Binding> captured;
};

namespace {

using Type = Node::Type;
enum class Flow : uint8_t { Next, Break, Continue };

// Macros may nest to the limit with a few levels of syntax in each. This bounds the two together.
constexpr size_t kMostRecursion = 12 * limits::kTemplateDepth;

class Interpreter {
 public:
  Interpreter(const Program& program, Heap& heap, const Dict& variables)
      : program_(program), heap_(heap), variables_(variables), globals_(program.symbols.size()) {}

  MarkedText render() {
    try {
      execute(*program_.root);
    } catch (const Refusal& refusal) {
      throw Refusal(fmt::format("{}: {}", position(), refusal.what()));
    } catch (const Exhausted& limit) {
      throw Exhausted(fmt::format("{}: {}", position(), limit.what()));
    } catch (const Error& error) {
      fail("{}: {}", position(), error.what());
    }
    return out_.take_marked();
  }

 private:
  // Counts a step and a level of recursion.
  class Visit {
   public:
    explicit Visit(Interpreter& owner) : depth_(owner.depth_) {
      owner.heap_.charge(1);
      if (++depth_ > kMostRecursion) fail_recursion();
    }
    ~Visit() { --depth_; }

   private:
    size_t& depth_;
  };

  // Variables that are set while it lives are local to it.
  class Scope {
   public:
    explicit Scope(Interpreter& owner)
        : owner_(owner), outer_(std::exchange(owner.scope_, owner.locals_.size())) {}
    ~Scope() { owner_.locals_.resize(std::exchange(owner_.scope_, outer_)); }

   private:
    Interpreter& owner_;
    size_t outer_;
  };

  [[noreturn]] static void fail_recursion() {
    fail("the render recurses deeper than the limit of {}", limits::kTemplateDepth);
  }
  std::string position() const { return describe_position(program_.source, at_->offset); }

  Value* find_local(uint32_t symbol, size_t floor) {
    heap_.charge((locals_.size() - floor) / 16);
    for (size_t at = locals_.size(); at > floor; --at) {
      if (locals_[at - 1].symbol == symbol) return &locals_[at - 1].value;
    }
    return nullptr;
  }

  Value function(const Builtin* builtin, const Value& self) {
    Value value = Value::of(Kind::Function);
    value.callable = heap_.make(Callable{builtin, self});
    return value;
  }

  Value look_up(const Node& name) {
    if (const Value* local = find_local(name.symbol, frame_)) return *local;
    std::optional<Value>& global = globals_[name.symbol];
    if (global) return *global;
    const Value* given = heap_.find(variables_, name.value);
    const Builtin* builtin = given == nullptr ? find_function(name.value.text()) : nullptr;
    if (builtin != nullptr) return global.emplace(function(builtin, {}));
    if (Usage* usage = heap_.options().usage) usage->emplace(name.value.text());
    return global.emplace(given != nullptr ? *given : Value::undefined(name.value.text()));
  }

  void bind(uint32_t symbol, const Value& value) {
    if (scope_ == kGlobal) {
      globals_[symbol] = value;
    } else if (Value* local = find_local(symbol, scope_)) {
      *local = value;
    } else {
      locals_.push_back({symbol, value});
    }
  }

  void assign(const Node& target, const Value& value) {
    at_ = &target;
    if (target.type == Type::Name) return bind(target.symbol, value);
    if (target.type == Type::Attribute) {
      // Python allows this only for a namespace, but templates in GGUF files also do it to dicts.
      const Value object = look_up(*target.children[0]);
      if (!object.is(Kind::Namespace) && !object.is(Kind::Dict))
        fail("cannot set a member of a {}", type_name(object));
      return heap_.set(*object.dict, target.value, value);
    }
    const Value items = iterate(heap_, value);
    if (items.length() != target.children.size()) {
      fail("cannot unpack {} values into {} names", items.length(), target.children.size());
    }
    for (size_t index = 0; index < items.length(); ++index)
      assign(*target.children[index], items.item(index));
  }

  Value evaluate_or_absent(const Node* node) { return node != nullptr ? evaluate(*node) : Value(); }

  Value evaluate(const Node& node) {
    if (node.type == Type::Constant) return node.value;
    const Visit visit(*this);
    const auto& children = node.children;
    switch (node.type) {
      case Type::Name:
        return look_up(node);
      case Type::Attribute:
        return attribute(node, evaluate(*children[0]));
      case Type::Item:
        return item(node);
      case Type::Not:
        return Value::boolean(!truthy(evaluate(*children[0])));
      case Type::And:
      case Type::Or:
        for (size_t index = 0;; ++index) {
          const Value value = evaluate(*children[index]);
          if (index + 1 == children.size() || truthy(value) == (node.type == Type::Or)) return value;
        }
      case Type::Conditional:
        return evaluate_or_absent(children[truthy(evaluate(*children[0])) ? 1 : 2]);
      case Type::Binary: {
        const Value left = evaluate(*children[0]);
        const Value right = evaluate(*children[1]);
        at_ = &node;
        return apply(heap_, node.operation, left, right);
      }
      case Type::Call:
      case Type::Builtin:
        return call(node);
      case Type::Capture: {
        const Scope scope(*this);
        return capture(*children[0]);
      }
      case Type::Macro:
        return close_over(node);
      default:
        return combine(node);
    }
  }

  // `a.b` prefers a method and `a['b']` a member, but each falls back on the other.
  Value attribute(const Node& node, const Value& object) {
    at_ = &node;
    const Builtin* method = node.names_method ? find_method(object.kind, node.value.text()) : nullptr;
    return method != nullptr ? function(method, object) : get_item(heap_, object, node.value);
  }

  Value item(const Node& node) {
    const Value object = evaluate(*node.children[0]);
    const Value key = evaluate(*node.children[1]);
    at_ = &node;
    const Value member = get_item(heap_, object, key);
    const Builtin* method =
        !member.defined() && key.is(Kind::String) ? find_method(object.kind, key.text()) : nullptr;
    return method != nullptr ? function(method, object) : member;
  }

  // Pushes the value of each child, and returns them. They stay valid until the next evaluation.
  std::span<Value> push_children(const Node& node) {
    heap_.charge(node.children.size());
    for (const Node* child : node.children) {
      const Value value = evaluate_or_absent(child);
      stack_.push_back(value);
    }
    at_ = &node;
    return std::span(stack_).last(node.children.size());
  }

  static bool are_plain_strings(std::span<const Value> values) {
    return std::all_of(values.begin(), values.end(),
                       [](const Value& value) { return value.is(Kind::String) && !value.markup; });
  }

  Value combine(const Node& node) {
    const std::span<Value> values = push_children(node);
    const Value result = combine_values(node.type, values);
    stack_.resize(stack_.size() - values.size());
    return result;
  }

  Value combine_values(Type type, std::span<Value> values) {
    switch (type) {
      case Type::Slice:
        return get_slice(heap_, values[0], values[1], values[2], values[3]);
      case Type::Dict: {
        const Value dict = heap_.dict();
        for (size_t at = 0; at < values.size(); at += 2) heap_.set(*dict.dict, values[at], values[at + 1]);
        return dict;
      }
      case Type::Concatenate:
        for (Value& value : values) value = to_string(heap_, value);
        return concatenate(heap_, values);
      case Type::Sum:
        if (are_plain_strings(values)) return concatenate(heap_, values);
        for (const Value& term : values.subspan(1)) values[0] = apply(heap_, Operator::Add, values[0], term);
        return values[0];
      default:
        return heap_.list(values, type == Type::Tuple ? List::Flavor::Tuple : List::Flavor::List);
    }
  }

  void push_arguments(const Node& node, Dict& named) {
    heap_.charge(node.children.size());
    for (const Node* argument : std::span(node.children).subspan(1)) {
      const bool wrapped = argument->type == Type::Keyword || argument->type == Type::Spread;
      const Value value = evaluate(wrapped ? *argument->children[0] : *argument);
      if (!wrapped) {
        stack_.push_back(value);
      } else if (argument->type == Type::Keyword) {
        heap_.set(named, argument->value, value);
      } else if (value.is(Kind::Dict)) {
        for (const Entry& entry : value.dict->view()) heap_.set(named, entry.key, entry.value);
      } else {
        const Value items = iterate(heap_, value);
        heap_.charge(8 * items.length());
        for (size_t index = 0; index < items.length(); ++index) stack_.push_back(items.item(index));
      }
    }
  }

  Value call(const Node& node) {
    const Node& head = *node.children[0];
    const bool by_name = node.type == Type::Call && head.type == Type::Attribute;
    Value first = evaluate(by_name ? *head.children[0] : head);
    const Builtin* builtin = by_name ? find_method(first.kind, head.value.text()) : node.builtin;
    if (by_name && builtin == nullptr) first = attribute(head, first);
    if (node.type == Type::Builtin && builtin == nullptr) {
      at_ = &node;
      fail("there is no filter or test named '{}'", node.value.text());
    }

    const size_t base = stack_.size();
    if (builtin != nullptr) {
      stack_.push_back(first);
    } else if (first.is(Kind::Function)) {
      builtin = first.callable->builtin;
      if (first.callable->self.defined()) stack_.push_back(first.callable->self);
    }
    Dict named;
    push_arguments(node, named);
    at_ = &node;
    const Value result = builtin != nullptr
                             ? invoke(*builtin, {heap_, std::span(stack_).subspan(base), named})
                             : call_macro(first, base, named);
    stack_.resize(base);
    return result;
  }

  Value close_over(const Node& node) {
    const size_t count = locals_.size() - frame_;
    auto* captured = heap_.allocate<Binding>(count + 1);
    std::uninitialized_copy_n(locals_.data() + frame_, count, captured);
    // A local macro may call itself. One at the top finds itself among the globals.
    const bool sees_itself = node.value.defined() && scope_ != kGlobal;
    Value macro = Value::of(Kind::Macro);
    macro.closure = heap_.make(Closure{&node, {captured, count + (sees_itself ? 1 : 0)}});
    new (captured + count) Binding{node.symbol, macro};
    return macro;
  }

  // The positional arguments are on the stack from `base` on.
  void bind_parameters(const Node& macro, size_t base, const Dict& named) {
    const size_t given = stack_.size() - base;
    size_t index = 0;
    for (const Node* parameter : std::span(macro.children).subspan(1)) {
      const Value* argument = index < given ? &stack_[base + index] : heap_.find(named, parameter->value);
      const Node* fallback = parameter->children[0];
      Value value = Value::undefined(parameter->value.text());
      if (argument != nullptr || fallback != nullptr)
        value = argument != nullptr ? *argument : evaluate(*fallback);
      bind(parameter->symbol, value);
      ++index;
    }
    if (given > index)
      bind(kVarargsSymbol, heap_.list(std::span(stack_).subspan(base + index), List::Flavor::Tuple));
    if (named.size == 0) return;
    const Value extra = heap_.dict();
    for (const Entry& entry : named.view()) {
      const auto is_its_name = [&](const Node* parameter) {
        return equal(heap_, parameter->value, entry.key);
      };
      if (equal(heap_, entry.key, Value::trusted("caller"))) {
        bind(kCallerSymbol, entry.value);
      } else if (std::none_of(macro.children.begin() + 1, macro.children.end(), is_its_name)) {
        heap_.set(*extra.dict, entry.key, entry.value);
      }
    }
    if (extra.dict->size > 0) bind(kKwargsSymbol, extra);
  }

  Value call_macro(const Value& macro, size_t base, const Dict& named) {
    require_defined(macro);
    if (!macro.is(Kind::Macro)) fail("'{}' object is not callable", type_name(macro));
    if (++calls_ > limits::kTemplateDepth) fail_recursion();
    const Scope scope(*this);
    const size_t outer_frame = std::exchange(frame_, locals_.size());
    const Closure& closure = *macro.closure;
    heap_.charge(closure.captured.size());
    locals_.insert(locals_.end(), closure.captured.begin(), closure.captured.end());
    const Scope parameters(*this);
    bind_parameters(*closure.node, base, named);
    const Value result = capture(*closure.node->children[0]);
    frame_ = outer_frame;
    --calls_;
    return result;
  }

  Value capture(const Node& body) {
    const size_t begin = out_.size();
    execute(body);
    return out_.take(begin);
  }

  // Most output is a sum of strings, which need not be joined first.
  void output(const Node& node) {
    if (node.type != Type::Sum) return out_.add(to_string(heap_, evaluate(node)));
    const std::span<Value> terms = push_children(node);
    if (are_plain_strings(terms)) {
      for (const Value& term : terms) out_.add(term);
    } else {
      out_.add(to_string(heap_, combine_values(Type::Sum, terms)));
    }
    stack_.resize(stack_.size() - terms.size());
  }

  Value loop_items(const Node& node) {
    const Value source = evaluate(*node.children[1]);
    at_ = node.children[1];
    const Value items = iterate(heap_, source);
    const Node* filter = node.children[3];
    // The body may change the list, so the loop gets a view of its own.
    const Value view = items.is(Kind::List) ? heap_.share({items.list->items, items.list->size}) : items;
    if (filter == nullptr) return view;
    const Value kept = heap_.list();
    for (size_t index = 0; index < view.length(); ++index) {
      const Scope scope(*this);
      assign(*node.children[0], view.item(index));
      if (truthy(evaluate(*filter))) heap_.append(*kept.list, view.item(index));
    }
    return kept;
  }

  Flow run_loop(const Node& node) {
    const Value items = loop_items(node);
    Value loop = Value::of(Kind::Loop);
    loop.loop = heap_.make(Loop{items});
    for (size_t index = 0; index < items.length(); ++index) {
      const Scope scope(*this);
      loop.loop->index = index;
      locals_.push_back({kLoopSymbol, loop});
      assign(*node.children[0], items.item(index));
      if (execute(*node.children[2]) == Flow::Break) break;
    }
    if (items.length() > 0 || node.children[4] == nullptr) return Flow::Next;
    const Scope scope(*this);
    return execute(*node.children[4]);
  }

  Flow run_all(const Node& node) {
    for (const Node* statement : node.children) {
      if (const Flow flow = execute(*statement); flow != Flow::Next) return flow;
    }
    return Flow::Next;
  }

  Flow execute(const Node& node) {
    at_ = &node;
    const Visit visit(*this);
    const auto& children = node.children;
    switch (node.type) {
      case Type::Output:
        output(*children[0]);
        return Flow::Next;
      case Type::If:
        heap_.charge(children.size() / 16);
        for (size_t at = 0; at < children.size(); at += 2) {
          if (at + 1 == children.size()) return run_all(*children[at]);
          if (truthy(evaluate(*children[at]))) return run_all(*children[at + 1]);
        }
        return Flow::Next;
      case Type::For:
        return run_loop(node);
      case Type::Set:
        assign(*children[0], evaluate(*children[1]));
        return Flow::Next;
      case Type::Do:
        evaluate(*children[0]);
        return Flow::Next;
      case Type::Scope: {
        const Scope scope(*this);
        return run_all(node);
      }
      case Type::Break:
        return Flow::Break;
      case Type::Continue:
        return Flow::Continue;
      default:
        return run_all(node);
    }
  }

  static constexpr size_t kGlobal = SIZE_MAX;

  const Program& program_;
  Heap& heap_;
  const Dict& variables_;
  std::vector<std::optional<Value>> globals_;  // by symbol; empty until first used
  std::vector<Binding> locals_;
  std::vector<Value> stack_;  // operands and arguments
  size_t scope_ = kGlobal;    // where the innermost scope's locals begin
  size_t frame_ = 0;          // where the running macro's locals begin; it sees none below
  size_t depth_ = 0;
  size_t calls_ = 0;
  const Node* at_ = nullptr;  // what an error would be about
  TextBuilder out_{heap_};
};

}  // namespace

Template::Template(std::string_view source) {
  if (source.size() > limits::kTemplateBytes) {
    fail("the template has {} bytes; the limit is {}", source.size(), limits::kTemplateBytes);
  }
  auto program = std::make_shared<Program>();
  program->source = normalize_source(source);
  parse(*program);
  program_ = std::move(program);
}

MarkedText Template::render(Heap& heap, const Value& variables) const {
  if (!variables.is(Kind::Dict))
    fail("a template's variables must be an object, not {}", type_name(variables));
  if (heap.options().usage != nullptr) {
    for (const auto& [name, value] : variables.dict->view()) heap.name_paths(value, std::string(name.text()));
  }
  return Interpreter(*program_, heap, *variables.dict).render();
}

}  // namespace hearth::jinja
