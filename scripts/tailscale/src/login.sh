# shellcheck shell=sh
exec tailscale up "--auth-key=file:$AUTH_KEY_FILE" "$@"
