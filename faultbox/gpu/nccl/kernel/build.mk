# NCCL's host code, by its own Makefile, linked with the CPU kernel in place of its device code.
# Run in NCCL's `src`, with BUILDDIR, CUDA_MAJOR, CUDA_MINOR and STOP_PREFIX set.

override CUDARTLIB := cudart
include Makefile

# Copies of this folder, of what it shares with the stand-in, and of CUDA's header folders, beside NCCL's.
KERNEL := ../../kernel
CXXFLAGS += $(addprefix -isystem ,$(wildcard ../../cuda/* ../../cuda/*/cccl))
# NCCL's own -O3 -g takes twice as long, for code that mostly waits. _FORTIFY_SOURCE would rename recv.
CXXFLAGS += -std=c++17 -O1 -g0 -U_FORTIFY_SOURCE

NCCL_HEADERS := $(addprefix -isystem ,. include $(INCDIR) $(INCPLUGIN) $(DOCA_HOME)/include)
KERNEL_OBJECTS := $(patsubst $(KERNEL)/%.cc,$(OBJDIR)/cpu/%.o,$(wildcard $(KERNEL)/*.cc))
TABLE_OBJECTS := $(OBJDIR)/cpu/host_table.o $(OBJDIR)/cpu/sym_kernels_host.o
OBJECTS := $(KERNEL_OBJECTS) $(TABLE_OBJECTS) $(OBJDIR)/cpu/stop.o $(LIBOBJ)
SPINNING_CALLS := accept recv send sched_yield usleep nanosleep

# CUDA's calls are left for the stand-in to answer. The C++ library goes inside, so that this one can be preloaded
# under a Python that brings its own.
$(BUILDDIR)/libnccl.so.2: $(OBJECTS)
	$(CXX) -shared -o $@ $^ -Wl,-soname,libnccl.so.2 -Wl,--version-script=libnccl.map -Wl,-z,lazy \
		$(SPINNING_CALLS:%=-Wl,--wrap=%) -Wl,--wrap=memset -static-libstdc++ -static-libgcc -pthread -lrt -ldl

.PHONY: count-objects
count-objects:
	@echo $(words $(OBJECTS))

$(KERNEL_OBJECTS): $(OBJDIR)/cpu/%.o: $(KERNEL)/%.cc $(wildcard $(KERNEL)/*.h) $(INCTARGETS)
	@echo Compiling $<
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -O2 $(NCCL_HEADERS) -c $< -o $@

$(OBJDIR)/cpu/stop.o: $(KERNEL)/stop.c
	@echo Compiling $<
	mkdir -p $(@D)
	$(CXX) -x c -fPIC -DSTOP_PREFIX='"$(STOP_PREFIX)"' -c $< -o $@

# NCCL generates tables of its kernels. Each declaration of one becomes a name for ours.
define compile_table
	@echo Compiling $(@F)
	mkdir -p $(@D)
	python3 $< $(@:.o=)
	sed -E 's/^ *__global__ void (\w+)\(.*/#define \1 (\&$(1))/' $(@:.o=)/$(@F:.o=.cc) > $(@:.o=.cc)
	$(CXX) $(CXXFLAGS) $(NCCL_HEADERS) -include $(KERNEL)/kernel.h -c $(@:.o=.cc) -o $@
endef

$(OBJDIR)/cpu/host_table.o: device/generate.py $(INCTARGETS)
	$(call compile_table,COLLECTIVE_KERNEL)

$(OBJDIR)/cpu/sym_kernels_host.o: device/symmetric/generate.py $(INCTARGETS)
	$(call compile_table,SYMMETRIC_KERNEL)
