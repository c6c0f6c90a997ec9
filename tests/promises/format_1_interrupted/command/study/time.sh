[ "$1" -lt 100 ] && [ -n "$HOLD" ] && sleep 60
echo "{\"time_ms\": $1}"
