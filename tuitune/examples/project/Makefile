CFLAGS = -O2 -Wall

bench: src/bench.o src/transpose.o
	$(CC) $(CFLAGS) $^ -o $@

src/bench.o src/transpose.o: src/transpose.h
