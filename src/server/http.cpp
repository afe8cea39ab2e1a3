#include "server/http.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <optional>
#include <unordered_set>

#include "base/machine.h"
#include "server/errors.h"
#include "server/text.h"

namespace hearth::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using boost::system::system_error;
using Parser = http::request_parser<http::string_body>;
using namespace std::chrono_literals;

constexpr size_t kReadBytes = 65'536;

// The answer to one request, as bytes for the wire. Its state belongs to the I/O thread.
class Answer final : public Responder, public std::enable_shared_from_this<Answer> {
 public:
  Answer(asio::io_context& io, size_t most_unsent) : io_(io), changed_(io), most_unsent_(most_unsent) {}

  void send(HttpResponse response) override {
    change([this, whole = std::move(response)]() mutable {
      if (!whole.content_type.empty()) whole.headers.emplace_back("Content-Type", whole.content_type);
      if (whole.status != 204)
        whole.headers.emplace_back("Content-Length", std::to_string(whole.body.size()));
      add_head(whole.status, whole.headers);
      if (!head_only) unsent += whole.body;
      ended = true;
    });
  }

  void open_stream(Task on_silence) override {
    change([this, hook = std::move(on_silence)] {
      Headers own = {
          {"Content-Type", "text/event-stream"}, {"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
      if (chunked) own.emplace_back("Transfer-Encoding", "chunked");
      keep_open = keep_open && chunked;
      add_head(200, own);
      on_silence_ = hook;
    });
  }

  void write(std::string events) override {
    if (events.empty()) return;  // an empty chunk would end the stream
    change([this, bytes = std::move(events)] {
      if (unsent.size() > most_unsent_) return lose_client();
      unsent += chunked ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes) : bytes;
    });
  }

  void close_stream() override {
    change([this] {
      if (chunked) unsent += "0\r\n\r\n";
      ended = true;
    });
  }

  void on_abandoned(Task hook) override {
    asio::dispatch(io_, [this, self = shared_from_this(), hook = std::move(hook)] {
      if (abandoned_) return hook();
      if (!ended) on_abandoned_ = hook;
    });
  }

  void post(Task task) override { asio::post(io_, std::move(task)); }

  // The hook may still write some last words.
  void abandon() {
    if (ended) return;
    abandoned_ = true;
    keep_open = false;
    if (const Task hook = std::exchange(on_abandoned_, {})) hook();
    change([this] { ended = true; });
  }

  // Posted, because the writer that overflows the buffer may be in the middle of something.
  void lose_client() {
    post([self = shared_from_this()] { self->abandon(); });
    lost = true;
  }

  awaitable<void> await_change(HttpLimits::Duration silence) {
    error_code woken;
    changed_.expires_after(silence);
    co_await changed_.async_wait(asio::redirect_error(use_awaitable, woken));
    if (const Task hook = on_silence_; hook && !woken) hook();
  }

  Headers headers;  // beside the response's own
  bool keep_open = false;
  bool chunked = true;
  bool head_only = false;
  std::string unsent;
  bool ended = false;
  bool lost = false;

 private:
  void change(Task action) {
    asio::dispatch(io_, [this, self = shared_from_this(), action = std::move(action)] {
      if (ended) return;
      action();
      if (ended) on_silence_ = on_abandoned_ = {};  // they own whoever owns this object
      changed_.cancel();
    });
  }

  void add_head(int status, const Headers& own) {
    const std::string reason(http::obsolete_reason(http::int_to_status(status)));
    unsent += fmt::format("HTTP/1.1 {} {}\r\n", status, reason);
    for (const Headers* list : {&own, &std::as_const(headers)}) {
      for (const auto& [name, value] : *list) unsent += fmt::format("{}: {}\r\n", name, value);
    }
    unsent += keep_open ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n";
  }

  asio::io_context& io_;
  asio::steady_timer changed_;
  size_t most_unsent_;
  bool abandoned_ = false;
  Task on_silence_;
  Task on_abandoned_;
};

class Connection;

// What the connections of a server have in common.
struct Site {
  HttpLimits limits;
  HttpHandler* handler = nullptr;
  std::unordered_set<Connection*> connections = {};
  size_t body_bytes = 0;
};

HttpRequest request_head(const Parser::value_type& message) {
  HttpRequest request;
  request.method = std::string(message.method_string());
  const std::string target(message.target());
  const size_t mark = target.find('?');
  request.path = target.substr(0, mark);
  if (mark != std::string::npos) request.query = target.substr(mark + 1);
  for (const auto& field : message) {
    request.headers[lower_case(std::string(field.name_string()))] = std::string(field.value());
  }
  return request;
}

class Connection {
 public:
  Connection(asio::io_context& io, Site& site, tcp::socket socket)
      : io_(io), site_(site), stream_(std::move(socket)) {
    site_.connections.insert(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    site_.connections.erase(this);
    site_.body_bytes -= body_bytes_;
  }

  awaitable<void> serve() {
    try {
      stream_.socket().set_option(tcp::no_delay(true));
      for (bool keep_open = true; keep_open;) keep_open = co_await exchange();
      // Closing with input unread would reset the connection, and the client might miss its answer.
      stream_.socket().shutdown(tcp::socket::shutdown_send);
      stream_.expires_after(site_.limits.header_time);
      while (!stopping_) co_await stream_.async_read_some(input_.prepare(kReadBytes), use_awaitable);
    } catch (const system_error&) {  // the client has left or run out of time
    }
    if (answer_) answer_->abandon();
  }

  void stop() {
    stopping_ = true;
    if (is_answering_) return answer_->abandon();
    stream_.close();
  }

 private:
  // One request and its answer. Returns whether another may follow.
  awaitable<bool> exchange() {
    if (input_.size() == 0) {
      input_.shrink_to_fit();
      stream_.expires_after(site_.limits.idle_time);
      const size_t count = co_await stream_.async_read_some(input_.prepare(2048), use_awaitable);
      input_.commit(count);
    }
    answer_ = std::make_shared<Answer>(io_, site_.limits.unsent_bytes);
    HttpRequest request;
    try {
      co_await read(request);
      site_.handler->handle(std::move(request), answer_);
    } catch (const Error&) {
      answer_->send(site_.handler->explain_exception(request));
    }
    is_answering_ = true;
    co_await write_answer();
    is_answering_ = false;
    site_.body_bytes -= std::exchange(body_bytes_, 0);
    co_return answer_->keep_open && !stopping_;
  }

  awaitable<void> read(HttpRequest& request) {
    const HttpLimits& limits = site_.limits;
    Parser parser;
    parser.header_limit(limits.header_bytes);
    parser.body_limit(UINT64_MAX);  // checked below, so that the refusal can be in the request's dialect
    error_code error;
    stream_.expires_after(limits.header_time);
    const size_t header_bytes =
        co_await http::async_read_header(stream_, input_, parser, asio::redirect_error(use_awaitable, error));
    check(header_bytes > limits.header_bytes ? http::error::header_limit : error);
    request = request_head(parser.get());
    answer_->head_only = request.method == "HEAD";
    answer_->chunked = parser.get().version() >= 11;
    site_.handler->admit(request, answer_->headers);
    if (site_.connections.size() > limits.connections) {
      refuse(429, "the server has reached its limit of {} connections; try again later", limits.connections);
    }
    check_body(parser.content_length().value_or(0));
    parser.body_limit(limits.body_bytes);

    if (lower_case(request.header("expect")) == "100-continue") {
      std::string go_on = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await write(std::move(go_on));
    }
    parser.eager(true);
    while (!parser.is_done()) {
      input_.reserve(kReadBytes);
      stream_.expires_after(limits.idle_time);
      co_await http::async_read_some(stream_, input_, parser, asio::redirect_error(use_awaitable, error));
      check(error);
      site_.body_bytes += parser.get().body().size() - body_bytes_;
      body_bytes_ = parser.get().body().size();
      if (site_.body_bytes > limits.all_body_bytes) {
        refuse(429, "the requests in flight exceed the limit of {}; try again later",
               format_bytes(limits.all_body_bytes));
      }
    }
    request.body = std::move(parser.get().body());
    answer_->keep_open = parser.keep_alive();
  }

  void check_body(uint64_t bytes) const {
    if (bytes <= site_.limits.body_bytes) return;
    refuse(413, "the request body of {} bytes or more is too large; the limit is {}", bytes,
           format_bytes(site_.limits.body_bytes));
  }

  void check(const error_code& error) const {
    if (!error) return;
    if (error == http::error::body_limit) check_body(site_.limits.body_bytes + 1);
    if (error == http::error::header_limit) {
      refuse(431, "the request's headers exceed the limit of {} bytes", site_.limits.header_bytes);
    }
    if (error.category() != make_error_code(http::error::bad_method).category()) throw system_error(error);
    fail("the request is not valid HTTP: {}", error.message());
  }

  awaitable<void> write_answer() {
    // A client that leaves makes the socket readable. One that sends its next request early is not watched.
    const auto byte = std::make_shared<char>();
    stream_.socket().async_receive(asio::buffer(byte.get(), 1), tcp::socket::message_peek,
                                   [byte, answer = answer_](const error_code& error, size_t /*count*/) {
                                     if (error) answer->abandon();
                                   });
    while (!answer_->ended || !answer_->unsent.empty()) {
      if (answer_->lost) throw system_error(asio::error::no_buffer_space);
      if (answer_->unsent.empty()) {
        co_await answer_->await_change(site_.limits.silence);
      } else {
        std::string bytes = std::exchange(answer_->unsent, {});
        co_await write(std::move(bytes));
      }
    }
    stream_.socket().cancel();
  }

  awaitable<void> write(std::string bytes) {
    for (size_t sent = 0; sent < bytes.size();) {
      stream_.expires_after(site_.limits.idle_time);
      sent += co_await stream_.async_write_some(asio::buffer(bytes) + sent, use_awaitable);
    }
  }

  asio::io_context& io_;
  Site& site_;
  boost::beast::tcp_stream stream_;
  boost::beast::flat_buffer input_;
  std::shared_ptr<Answer> answer_;
  size_t body_bytes_ = 0;
  bool is_answering_ = false;
  bool stopping_ = false;
};

awaitable<void> serve(asio::io_context& io, Site& site, tcp::socket socket) {
  Connection connection(io, site, std::move(socket));
  co_await connection.serve();
}

// IPv4 where a name has both kinds of address, since every client can reach that.
tcp::endpoint find_endpoint(asio::io_context& io, const std::string& host, uint16_t port) {
  const auto found = tcp::resolver(io).resolve(host, std::to_string(port), tcp::resolver::numeric_service);
  for (const auto& entry : found) {
    if (entry.endpoint().address().is_v4()) return entry.endpoint();
  }
  return found.begin()->endpoint();
}

}  // namespace

struct HttpServer::State {
  explicit State(const HttpLimits& limits) : site{limits} {}

  awaitable<void> accept() {
    while (acceptor.is_open()) {
      error_code error;
      tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(use_awaitable, error));
      if (!acceptor.is_open()) break;
      if (!error) {
        asio::co_spawn(io, serve(io, site, std::move(socket)), asio::detached);
        continue;
      }
      asio::steady_timer pause(io, 50ms);  // out of descriptors, most likely
      co_await pause.async_wait(use_awaitable);
    }
  }

  void stop() {
    acceptor.close();
    signals.clear();  // a second signal ends the program at once
    signals.cancel();
    for (Connection* connection : site.connections) connection->stop();
  }

  Site site;  // connections that are left at the end die with `io`, and need it then
  asio::io_context io{1};
  tcp::acceptor acceptor{io};
  asio::signal_set signals{io, SIGINT, SIGTERM};
  tcp::endpoint endpoint;
};

HttpServer::HttpServer(const std::string& host, uint16_t port, const HttpLimits& limits)
    : state_(std::make_unique<State>(limits)) {
  raise_open_file_limit();
  try {
    state_->acceptor = tcp::acceptor(state_->io, find_endpoint(state_->io, host, port));
    state_->endpoint = state_->acceptor.local_endpoint();
  } catch (const system_error& error) {
    fail("cannot listen on {}, port {}: {}; choose another --host or --port", host, port,
         error.code().message());
  }
}

HttpServer::~HttpServer() = default;

uint16_t HttpServer::port() const { return state_->endpoint.port(); }
bool HttpServer::is_loopback() const { return state_->endpoint.address().is_loopback(); }

std::string HttpServer::url() const {
  const asio::ip::address address = state_->endpoint.address();
  return fmt::format("http://{}:{}", address.is_v6() ? "[" + address.to_string() + "]" : address.to_string(),
                     port());
}

void HttpServer::run(HttpHandler& handler) {
  State& state = *state_;
  state.site.handler = &handler;
  state.signals.async_wait([&state](const error_code& error, int /*signal*/) {
    if (!error) state.stop();
  });
  asio::co_spawn(state.io, state.accept(), asio::detached);
  while (state.acceptor.is_open()) state.io.run_one();
  state.io.run_for(1s);  // for last words, unless their readers are slow
}

void HttpServer::stop() {
  asio::post(state_->io, [this] { state_->stop(); });
}

struct Workers::Pool : asio::thread_pool {
  using thread_pool::thread_pool;
};

Workers::Workers(size_t threads) : pool_(std::make_unique<Pool>(threads)) {}
Workers::~Workers() = default;
void Workers::post(Task task) { asio::post(pool_->get_executor(), std::move(task)); }

void Workers::stop() {
  pool_->stop();
  pool_->join();
}

bool is_loopback_host(const std::string& host) {
  error_code error;
  const asio::ip::address address = asio::ip::make_address(host, error);
  return error ? host == "localhost" || host.ends_with(".localhost") : address.is_loopback();
}

}  // namespace hearth::server
