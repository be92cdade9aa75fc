# shellcheck shell=sh
# Runs `bao` with the first line of stdin as its token.
read -r BAO_TOKEN && export BAO_TOKEN && exec bao "$@"
