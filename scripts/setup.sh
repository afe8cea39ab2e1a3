# shellcheck shell=bash disable=SC2034
# Set-up shared by the scripts in this folder. It writes only to stderr and leaves stdin unread.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Debian 12's default Boost is too old.
boost=$(grep -qsx VERSION_CODENAME=bookworm /etc/os-release && echo libboost1.81-dev || echo libboost-dev)
program_packages=(
  ca-certificates cmake g++ ninja-build pkg-config
  "$boost" libcli11-dev libcurl4-openssl-dev libedit-dev libfmt-dev libpcre2-dev libspdlog-dev libssl-dev
  libutf8proc-dev libxxhash-dev nlohmann-json3-dev
)
test_packages=(ccache libbenchmark-dev libgmock-dev libgtest-dev python3-venv)
other_architecture=$([[ $(uname -m) == x86_64 ]] && echo aarch64 || echo x86-64)
full_test_packages=("g++-$other_architecture-linux-gnu" chromium googletest qemu-user)
fuzz_packages=(clang libclang-rt-dev)
lint_packages=(clang-format clang-tidy git python3-venv shellcheck)

# Lets clones in different folders share compiled objects.
export CCACHE_BASEDIR=$root

# install_packages NAME...: installs the Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    [[ -x $root/build/hearth ]] || echo "This needs your system's equivalents of these Debian packages: $*"
    return
  fi
  local installed package missing=() sudo=()
  installed=$(dpkg-query -W -f='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" && return 1; }
    sudo=(sudo)
  fi
  # One unreachable source fails the update, though the others may have all that is needed.
  "${sudo[@]}" apt-get update -qq || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
} >&2 </dev/null

# install_python_packages FILE: installs a requirements file of tests/ in .venv, once per version of it.
install_python_packages() {
  local stamp=$root/.venv/installed-$1
  cmp -s "$root/tests/$1" "$stamp" && return
  [[ -x $root/.venv/bin/pip ]] || python3 -m venv "$root/.venv"
  "$root/.venv/bin/pip" install --quiet --requirement "$root/tests/$1"
  cp "$root/tests/$1" "$stamp"
} >&2 </dev/null

# configure CMAKE_ARGUMENT...
configure() {
  cmake -S "$root" --preset release --log-level=WARNING "$@" >/dev/null
} </dev/null

# build TARGET...
build() {
  ninja -C "$root/build" -j "$(nproc)" "$@"
} >&2 </dev/null
