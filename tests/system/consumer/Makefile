# A user's program, built against an installation with neither CMake nor pkg-config.
LIBDIR := $(dir $(firstword $(wildcard $(PREFIX)/lib*/libperdure.so)))
CFLAGS += -std=c99 -I$(PREFIX)/include
LDFLAGS += -L$(LIBDIR) -Wl,-rpath,$(LIBDIR)
LDLIBS += -lperdure

serial: serial.c
