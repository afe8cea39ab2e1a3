#include "server/server.h"

#include <algorithm>
#include <cstdlib>

#include "base/json.h"
#include "base/log.h"
#include "base/machine.h"
#include "server/call.h"
#include "server/page.h"
#include "server/status_api.h"
#include "server/text.h"

namespace hearth::server {
namespace {

// More than a few huge requests at once are needed to keep a small one waiting.
constexpr size_t kLeastWorkers = 4;

struct Route {
  std::string_view path;
  Purpose purpose;
  void (*endpoint)(const Call&);
  std::string_view method = "POST";
};

void confirm(const Call& call) { call.answer({{"success", true}}); }

// A path that is not listed is also looked up with "/v1" before it.
constexpr Route kRoutes[] = {
    {"/v1/chat/completions", Purpose::Generate, chat_completions},
    {"/v1/chat/completions/input_tokens", Purpose::Generate, count_chat_tokens},
    {"/v1/responses", Purpose::Generate, responses},
    {"/v1/responses/input_tokens", Purpose::Generate, count_response_tokens},
    {"/v1/messages", Purpose::Generate, messages},
    {"/v1/messages/count_tokens", Purpose::Generate, count_message_tokens},
    {"/v1/completions", Purpose::Generate, completions},
    {"/completion", Purpose::Generate, native_completion},
    {"/completions", Purpose::Generate, native_completion},
    {"/infill", Purpose::Generate, infill},
    {"/apply-template", Purpose::Generate, apply_template},
    {"/v1/embeddings", Purpose::Embed, embeddings},
    {"/embedding", Purpose::Embed, native_embeddings},
    {"/embeddings", Purpose::Embed, native_embeddings},
    {"/v1/rerank", Purpose::Rank, rerank},
    {"/v1/reranking", Purpose::Rank, rerank},
    {"/tokenize", Purpose::Generate, tokenize},
    {"/detokenize", Purpose::Generate, detokenize},
    {"/props", Purpose::Generate, properties, "GET"},
    {"/models/load", Purpose::Any, confirm},
    {"/models/unload", Purpose::Any, nullptr},
};

const Route* find_route(const std::string& path) {
  for (const std::string& spelling : {path, "/v1" + path}) {
    const Route* route = std::ranges::find(kRoutes, spelling, &Route::path);
    if (route != std::end(kRoutes)) return route;
  }
  return nullptr;
}

std::string_view unversioned(std::string_view path) { return path.substr(path.starts_with("/v1/") ? 3 : 0); }

Dialect dialect_of(const HttpRequest& request) {
  const std::string_view path = unversioned(request.path);
  if (path.starts_with("/messages")) return Dialect::Anthropic;
  return path.starts_with("/responses") ? Dialect::Responses : Dialect::OpenAi;
}

class Router final : public HttpHandler {
 public:
  Router(const ServerOptions& options, bool bound_to_loopback, Registry& registry)
      : guard_(options.access, bound_to_loopback), has_page_(options.has_page), registry_(registry) {}

  void admit(const HttpRequest& request, Headers& answer_headers) override {
    guard_.check_source(request, answer_headers);
    if (request.method == "OPTIONS") return;
    if (const Route* route = find_route(request.path)) {
      guard_.check_key(request);
      if (request.method == route->method) return;
      answer_headers.emplace_back("Allow", route->method);
      refuse(405, "{} takes {}, not {:.20}", request.path, route->method, request.method);
    }
    if (request.method != "GET" && request.method != "HEAD") refuse_unknown(request);
  }

  void handle(HttpRequest request, std::shared_ptr<Responder> responder) override {
    const Route* route = find_route(request.path);
    if (route == nullptr || request.method == "OPTIONS") return responder->send(answer_at_once(request));
    Call call{.path = request.path,
              .dialect = dialect_of(request),
              .cache_scope = guard_.check_key(request),
              .responder = std::move(responder),
              .workers = &workers_,
              .embedding_worker = &embedding_worker_};
    workers_.post([this, route, call, request = std::move(request)]() mutable {
      call.guarded([&] { dispatch(*route, std::move(request), call); });
    });
  }

  HttpResponse explain_exception(const HttpRequest& request) override {
    return error_response(current_problem(), dialect_of(request));
  }

  void stop() {
    workers_.stop();
    embedding_worker_.stop();
  }

 private:
  [[noreturn]] static void refuse_unknown(const HttpRequest& request) {
    refuse(404, "{:.20} {:.200} was not found on this server", request.method, request.path);
  }

  HttpResponse answer_at_once(const HttpRequest& request) const {
    if (request.method == "OPTIONS") {
      return {.status = 204,
              .headers = {{"Access-Control-Allow-Methods", "GET, POST"},
                          {"Access-Control-Allow-Headers", request.header("access-control-request-headers")},
                          {"Access-Control-Max-Age", "600"}}};
    }
    constexpr std::string_view kOneModel = "/models/";
    const std::string_view path = unversioned(request.path);
    if (path == "/models") return list_models(registry_);
    if (path.starts_with(kOneModel))
      return describe_model(registry_, percent_decoded(path.substr(kOneModel.size())));
    if (path == "/health") {
      registry_.require_started();
      return {200, kJsonType, R"({"status":"ok"})"};
    }
    if (path == "/metrics") {
      guard_.check_key(request);
      return metrics(registry_);
    }
    std::optional<HttpResponse> file = page_file(request.path);
    if (!file || !has_page_) refuse_unknown(request);
    return *std::move(file);
  }

  void dispatch(const Route& route, HttpRequest request, Call call) {
    const bool has_body = route.method == "POST";
    mend_surrogates(request.body);
    call.json = std::make_shared<Json>(parse_json(has_body ? request.body : "{}", "the request body"));
    const std::string name = call.body().required()["model"].text(query_parameter(request.query, "model"));
    const size_t place = registry_.find(name, route.purpose);
    if (route.endpoint == nullptr) return registry_.unload(place, [call] { confirm(call); });

    call.model = registry_.try_lease(place);
    if (call.model) return route.endpoint(call);
    registry_.load(place, [&route, call](Registry::Lease model, const std::exception_ptr& failure) mutable {
      if (failure) return call.guarded([&] { std::rethrow_exception(failure); });
      call.model = std::move(model);
      call.workers->post([&route, call] { call.guarded([&] { route.endpoint(call); }); });
    });
  }

  Guard guard_;
  bool has_page_;
  Registry& registry_;
  Workers workers_{std::max(kLeastWorkers, usable_cores() / 2)};
  Workers embedding_worker_{1};
};

}  // namespace

void serve(const ServerOptions& options) {
  HttpServer http(options.host, options.port, options.limits);
  Registry registry(options.models, options.most_on_demand);
  Router router(options, http.is_loopback(), registry);
  log_info(fmt::format("listening on {}", http.url()));
  if (!http.is_loopback() && options.access.keys.empty()) {
    log_warning("anyone who can reach this address can use the server; consider --api-key");
  }

  std::exception_ptr failure;
  registry.start([&](const std::exception_ptr& error) {
    failure = error;
    error ? http.stop() : log_info("ready");
  });
  http.run(router);
  router.stop();
  // A download or load may take minutes, and loses nothing by ending with the process.
  if (!registry.stop()) std::_Exit(EXIT_SUCCESS);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hearth::server
