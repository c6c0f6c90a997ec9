
x=$(cat "$1")
case $x in
5) kill -SEGV $$ ;;
6) echo '{"correct": false}'; exit ;;
7) echo "does not fit"; exit 77 ;;
8 | 9) exec sleep 60 ;;
esac
echo "{\"times_s\": [$x.0$(($$ % 10))e-3, $x.03e-3, $x.09e-3], \"correct\": true, \"bytes\": $2}"
