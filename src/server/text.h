#pragma once

#include <string>
#include <string_view>

// Small conversions between bytes and the forms that HTTP and JSON give them.
namespace hearth::server {

// Of ASCII letters only.
std::string lower_case(std::string text);

std::string base64(std::string_view bytes);

// The decoded value of a parameter in a URL's query, or "".
std::string query_parameter(std::string_view query, std::string_view name);
std::string percent_decoded(std::string_view text);

// Turns each escape of half a surrogate pair into that of U+FFFD. JavaScript clients send them when they cut
// a string, and keep them in the history, so a refusal would end the conversation.
void mend_surrogates(std::string& json);

// `prefix` and 24 random letters and digits.
std::string random_id(std::string_view prefix);

}  // namespace hearth::server
