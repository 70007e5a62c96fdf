#!/usr/bin/env bash
# copy receive PORT | send SERVER PORT | compare | remove: copies a file with rcopy.

folder=$(own_path rcopy)

# 2 MB in which no line repeats. Each host can make it, so the comparison needs no second copy.
contents() { seq 300000; }

# rcopy's server writes any file that any client names, so it never runs as root, or for long.
receive() {
  local server=(timeout --foreground 60 stdbuf -o0 rcopy -p "$1")
  rm -rf "$folder"
  mkdir -m 700 "$folder"
  cd "$folder" || exit
  ((EUID == 0)) || exec "${server[@]}"
  chown nobody .
  ulimit -l unlimited 2>/dev/null || true
  exec setpriv --reuid "$(id -u nobody)" --regid "$(id -g nobody)" --clear-groups "${server[@]}"
}

send() {
  enter_scratch
  contents >original
  rcopy original "$1:copy" -p "$2" || fail "rcopy to $1 failed with status $?"
}

compare() {
  local difference
  difference=$(contents | cmp - "$folder/copy" 2>&1) || fail "the copy is wrong: $difference"
}

remove() { rm -rf "$folder"; }

"$@"
