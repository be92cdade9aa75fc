#!/bin/sh
# `bao`, played by the real `vault`. While the file $HOLD exists, an answer is kept back.
answer=$(VAULT_TOKEN=${BAO_TOKEN:-} vault "$@")
status=$?
while [ "$1" = operator ] && [ -e "$HOLD" ]; do sleep 0.05; done
printf '%s\n' "$answer"
exit $status
