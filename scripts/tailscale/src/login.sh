# shellcheck shell=sh
# An OAuth client's secret makes an ephemeral node unless it says otherwise, and the tailnet deletes such a
# node soon after it goes offline.
key=$(tr -d '[:space:]' <"$AUTH_KEY_FILE") || exit
case $key in
    tskey-client-*[?\&]ephemeral=*) ;;
    tskey-client-*\?*) printf '%s&ephemeral=false' "$key" >"$AUTH_KEY_FILE" || exit ;;
    tskey-client-*) printf '%s?ephemeral=false' "$key" >"$AUTH_KEY_FILE" || exit ;;
esac
exec tailscale up "--auth-key=file:$AUTH_KEY_FILE" "$@"
