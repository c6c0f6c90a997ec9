
case $1 in
4) echo "kernel.c:1: error: no such tile" >&2; exit 1 ;;
10) echo 1 >"$2" ;;
*) echo "$1" >"$2" ;;
esac
echo "$1" >>"$(dirname "$0")/built"
echo '{"registers": 32}'
