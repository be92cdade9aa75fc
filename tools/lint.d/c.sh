# shellcheck shell=sh

# Compiling needs the bindings that garboard makes, so the tests' builds deny clang's warnings, in the SDK too.
lint_c() {
    say clang-format
    sources -name '*.[ch]' | xargs clang-format-19 --style=file:guest-sdk/c/.clang-format --dry-run --Werror
}
