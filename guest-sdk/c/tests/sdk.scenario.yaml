name: settings reach their variables, and JSON, waits and errors behave
use: module.wasm
with:
  text: "é\t😀"
  integer: -9223372036854775808
  flag: false
  list: [a, ""]
  any/json: { a/b: [1, { "~": 2.5 }] }
nodes:
  a: {}
commands:
  - { run: start, sets: up }
  - { run: is-up, when: up }
  - { run: is-up, status: 1 }
  - { run: binary, stdout: "a\0b" }
  - { run: slow, error: timeout }
expect:
  changes: { a: [create config*, run start] }
  repeatable: [run start]
