// Rewrites the three CUDA keywords that no macro can express.
#include "translate.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

namespace emulator {
namespace {

struct Token {
    std::string space;  // The white space and line markers before it.
    std::string text;
};

using Tokens = std::vector<Token>;

bool in_word(unsigned char c) { return isalnum(c) || c == '_'; }

// Words, literals and single characters. The last token is empty.
Tokens tokenize(const std::string& source) {
    Tokens tokens;
    size_t at = 0, size = source.size();
    do {
        size_t space = at;
        while (at < size && (isspace((unsigned char)source[at]) || source[at] == '#')) {
            at = source[at] == '#' ? std::min(source.find('\n', at), size) : at + 1;
        }
        size_t start = at;
        char first = source[at];
        if (in_word(first)) {
            while (in_word(source[at]) || (isdigit(first) && source[at] == '\'')) ++at;
        } else if (first == '"' || first == '\'') {
            for (++at; at < size && source[at] != first; ++at) at += source[at] == '\\';
            ++at;
        } else {
            ++at;
        }
        at = std::min(at, size);
        tokens.push_back({source.substr(space, start - space), source.substr(start, at - start)});
    } while (!tokens.back().text.empty());
    return tokens;
}

// The bracket that closes the one at `open`.
size_t closing(const Tokens& tokens, size_t open) {
    int depth = 0;
    for (size_t at = open; at < tokens.size(); ++at) {
        const std::string& text = tokens[at].text;
        depth += (text == "(" || text == "[") - (text == ")" || text == "]");
        if (depth == 0) return at;
    }
    return tokens.size() - 1;
}

// Removes the tokens from `first` to `last` and returns them on one line.
std::string cut(Tokens& tokens, size_t first, size_t last) {
    std::string text;
    for (size_t at = first; at <= last; ++at) {
        text += (tokens[at].space.empty() ? "" : " ") + tokens[at].text;
        tokens[at].text.clear();
    }
    return text;
}

// `__shared__ T a[4], b;` becomes `static T a[4], b;` and a call that poisons both.
// The `extern` one is dropped, since the prelude has its own `shared_memory`.
void rewrite_shared(Tokens& tokens, size_t keyword) {
    std::string names, name;
    size_t at = keyword + 1;
    for (int angles = 0; at + 1 < tokens.size() && tokens[at].text != ";"; ++at) {
        const std::string& text = tokens[at].text;
        angles += (text == "<") - (text == ">");
        if (text == "(" || text == "[") {
            at = closing(tokens, at);
        } else if (angles == 0 && text == ",") {
            names += name + ", ";
        } else if (angles == 0 && in_word(text[0]) && text != "__attribute__") {
            name = text;
        }
    }
    if (at >= tokens.size()) return;
    const std::string& before = tokens[keyword - 1].text;
    if (before == "extern") {
        cut(tokens, keyword - 1, at);
        return;
    }
    tokens[keyword].text = before == "static" ? "" : "static";
    tokens[at].text += " { static unsigned long long emulator_block;"
                       " emulator::poison(emulator_block, " + names + name + "); }";
}

}  // namespace

std::string translate(const std::string& source) {
    Tokens tokens = tokenize(source);
    std::map<std::string, std::string> kernels;
    std::string bounds = "()";
    bool in_heading = false;
    for (size_t at = 1; at + 1 < tokens.size(); ++at) {
        std::string& text = tokens[at].text;
        if (text == "__shared__") {
            rewrite_shared(tokens, at);
        } else if (text == "__global__") {
            text.clear();
            in_heading = true;
        } else if (text == "__launch_bounds__") {
            text.clear();
            bounds = cut(tokens, at + 1, closing(tokens, at + 1));
        } else if (text == "__attribute__") {
            at = closing(tokens, at + 1);
        } else if (in_heading && tokens[at + 1].text == "(") {
            kernels[text] = bounds;
            bounds = "()";
            in_heading = false;
        }
    }

    std::string result;
    for (const Token& token : tokens) result += token.space + token.text;
    for (auto& [name, launch_bounds] : kernels) {
        result += "\nextern \"C\" __attribute__((visibility(\"default\"))) const emulator::Kernel"
                  " emulator_kernel_" + name + " = emulator::Entry<" + name + ">::describe" +
                  launch_bounds + ";";
    }
    return result + "\n";
}

}  // namespace emulator
