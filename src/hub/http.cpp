#include "hub/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "base/environment.h"
#include "base/error.h"

namespace hearth::hub {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 60;
constexpr long kRedirects = 10;
constexpr long kBufferBytes = 512L * 1024;

struct Receiver {
  const std::function<void(std::string_view)>& receive;
  std::exception_ptr thrown = {};  // must not unwind through libcurl
};

size_t on_bytes(char* bytes, size_t /*one*/, size_t count, void* context) {
  auto& receiver = *static_cast<Receiver*>(context);
  try {
    receiver.receive({bytes, count});
    return count;
  } catch (...) {
    receiver.thrown = std::current_exception();
    return 0;
  }
}

long stall_seconds() {
  const long seconds = std::strtol(environment({"HF_HUB_DOWNLOAD_TIMEOUT"}).c_str(), nullptr, 10);
  return seconds > 0 ? seconds : kStallSeconds;
}

}  // namespace

HttpResult http_get(const HttpRequest& request, const std::function<void(std::string_view)>& receive) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) fail("cannot start libcurl");
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  Receiver receiver{receive};
  std::array<char, CURL_ERROR_SIZE> detail{};

  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "hearth");
  set(CURLOPT_PROTOCOLS_STR, request.url.starts_with("http://") ? "http,https" : "https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kRedirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, stall_seconds());
  set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.first_byte));
  set(CURLOPT_BUFFERSIZE, kBufferBytes);
  set(CURLOPT_WRITEFUNCTION, on_bytes);
  set(CURLOPT_WRITEDATA, &receiver);
  set(CURLOPT_ERRORBUFFER, detail.data());
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  const std::string certificates = environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (!certificates.empty()) set(CURLOPT_CAINFO, certificates.c_str());

  const CURLcode code = curl_easy_perform(handle.get());
  if (receiver.thrown) std::rethrow_exception(receiver.thrown);

  HttpResult result;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &result.status);
  result.range_refused = code == CURLE_RANGE_ERROR || result.status == 416;
  if (result.status >= 400) {
    result.problem = fmt::format("HTTP {}", result.status);
  } else if (code != CURLE_OK) {
    result.problem = detail[0] != '\0' ? detail.data() : curl_easy_strerror(code);
  }
  curl_header* link = nullptr;
  if (curl_easy_header(handle.get(), "Link", 0, CURLH_HEADER, -1, &link) == CURLHE_OK)
    result.link = link->value;
  return result;
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const unsigned char byte : path) {
    const bool plain =
        (byte < 0x80 && std::isalnum(byte) != 0) || byte == '/' || byte == '-' || byte == '.' || byte == '_';
    escaped += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

}  // namespace hearth::hub
