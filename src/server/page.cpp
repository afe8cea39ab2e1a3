#include "server/page.h"

namespace hearth::server {
namespace {

struct File {
  std::string_view path;
  const char* content;
};

constexpr File kFiles[] = {
#include "page_files.inc"
};

// Were a reply ever taken for HTML, it could still run no script and reach no other site.
constexpr const char* kPolicy =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const char* content_type(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

std::optional<HttpResponse> page_file(std::string_view path) {
  for (const File& file : kFiles) {
    if (file.path != (path == "/" ? "/index.html" : path)) continue;
    return HttpResponse{200,
                        content_type(file.path),
                        file.content,
                        {{"Content-Security-Policy", kPolicy},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Cache-Control", "no-cache"}}};
  }
  return std::nullopt;
}

}  // namespace hearth::server
