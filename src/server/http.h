#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/limits.h"

// HTTP/1.1 with event streams. It knows nothing of models, and only its source file includes Boost.
namespace hearth::server {

using Task = std::function<void()>;
using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method = {};
  std::string path = {};
  std::string query = {};
  std::map<std::string, std::string> headers = {};  // by their names in lower case
  std::string body = {};

  // Empty if it was not sent.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct HttpResponse {
  int status = 200;
  std::string content_type = {};
  std::string body = {};
  Headers headers = {};
};

// The way back to one request's client. Any thread may call it, and no call blocks. What is sent after the
// answer has ended, or after the client has left, is dropped.
class Responder {
 public:
  virtual ~Responder() = default;

  virtual void send(HttpResponse response) = 0;

  // Starts an event stream. `on_silence` runs on the I/O thread when nothing has been written for a while.
  virtual void open_stream(Task on_silence) = 0;
  virtual void write(std::string events) = 0;
  virtual void close_stream() = 0;

  // `hook` runs once, on the I/O thread, if the client leaves or the server stops before the answer ends.
  virtual void on_abandoned(Task hook) = 0;

  // Runs a short task on the I/O thread.
  virtual void post(Task task) = 0;
};

// Its methods run on the I/O thread.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Sees a request before its body is read, and throws to refuse it. May add headers to any answer.
  virtual void admit(const HttpRequest& request, Headers& answer_headers) = 0;
  virtual void handle(HttpRequest request, std::shared_ptr<Responder> responder) = 0;
  // The answer to the exception that is being handled.
  virtual HttpResponse explain_exception(const HttpRequest& request) = 0;
};

struct HttpLimits {
  using Duration = std::chrono::milliseconds;

  size_t header_bytes = limits::kHeaderBytes;
  size_t body_bytes = limits::kBodyBytes;
  size_t all_body_bytes = limits::kAllBodyBytes;
  size_t unsent_bytes = limits::kUnsentBytes;
  size_t connections = limits::kConnections;
  Duration header_time = std::chrono::seconds(limits::kHeaderSeconds);
  Duration idle_time = std::chrono::seconds(limits::kIdleSeconds);
  Duration silence = std::chrono::seconds(10);
};

class HttpServer {
 public:
  // Listens at once. Port 0 takes any free one.
  HttpServer(const std::string& host, uint16_t port, const HttpLimits& limits = {});
  ~HttpServer();

  uint16_t port() const;
  std::string url() const;
  bool is_loopback() const;

  // Serves on the caller's thread, the I/O thread, until stop(), SIGINT or SIGTERM.
  void run(HttpHandler& handler);
  // On any thread.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Threads for work that must hold up neither the I/O thread nor the engine. Tasks start in order.
class Workers {
 public:
  explicit Workers(size_t threads);
  ~Workers();

  void post(Task task);
  // Waits for the tasks that have started. No other will.
  void stop();

 private:
  struct Pool;
  std::unique_ptr<Pool> pool_;
};

// Whether a host, without port or brackets, can only mean this machine.
bool is_loopback_host(const std::string& host);

}  // namespace hearth::server
