# What `pypto explain` prints. The lint rules are in lint/rules.py.
bad input:
  D01:
    meaning: A file or folder is missing.
    advice: A design set needs SPEC.md, DESIGN.md and <op>_golden.py; formulas in the YAML can stand
      in for the golden. `pypto new` writes the documents from a golden.
  D02:
    meaning: 'A file cannot be read: it is not UTF-8, not valid Python, or a damaged state file.'
    advice: Save it as UTF-8, correct the line that is named, or delete the state file.
  D03:
    meaning: The YAML, or a document's front matter, does not parse.
    advice: Close every bracket and quote, indent with spaces, and quote text that holds a colon.
  D04:
    meaning: A field is missing, or its value is not of the kind that it needs.
    advice: The message shows how to write it; docs/design-documents.md lists every field.
  D05:
    meaning: module_interfaces.yaml breaks one of the six wiring rules, or its ids are out of order.
    advice: An input comes from primary_inputs or an earlier module, a final output from a module,
      names are unique in a module, and shapes and dtypes are well formed.
  D06:
    meaning: Two places in the documents say different things.
    advice: The message names both. Correct the one that is wrong.
  D07:
    meaning: The documents leave something open, or can be read in two ways.
    advice: Write what the message suggests. `pypto check` shows what has been understood.
  D08:
    meaning: The golden does not do what the documents say.
    advice: Compare the declared names, shapes and dtypes with the golden's. A module's output must
      be a variable of the golden.
  D09:
    meaning: A document or a test case is past a limit on size.
    advice: 'docs/design-documents.md lists the limits. List smaller shapes: a dynamic axis takes
      any size once it is built.'
  D10:
    meaning: A golden or an edited file ran past the time limit, exited or crashed its process.
    advice: Look at the line that is named. PYPTO_TIME_LIMIT sets the limit, in seconds.
  D11:
    meaning: Much of the golden's result is NaN or infinite on random inputs, so a gate would prove
      nothing.
    advice: Give the inputs' ranges in the SPEC, or a _make_inputs function in the golden.
  D12:
    meaning: A phase was asked for before the one before it was verified.
    advice: Build the earlier phase first. `pypto status` shows which is next.
  D13:
    meaning: An option, a variable or an input file does not suit the operator.
    advice: The message says what is accepted.

failed gate:
  precision:
    meaning: An output differs from the golden's by more than the tolerance.
    advice: The message names the module, the worst element and whether a tail is at fault.
  aicore:
    meaning: The model found a fault while the kernel ran.
    advice: Explain the fault's kind, as in `pypto explain race`.
  host_crash:
    meaning: The file raised an exception, hung or ended its process.
    advice: Look at the line that is named.
  tile_shape:
    meaning: The kernel is legal but could not be fitted to the chip.
    advice: Use smaller blocks or tile shapes.
  structure:
    meaning: The file breaks a lint rule or a rule of the language, or returns the wrong shape or
      dtype.
    advice: Run `pypto lint` on it.

kernel fault:
  race:
    meaning: Two pipes or cores touch the same bytes, one of them writing, with nothing to order
      them.
    advice: Add a SetFlag and WaitFlag pair, or a cross-core flag, between the two lines that are
      named.
  out_of_bounds:
    meaning: An instruction reaches outside its tensor or its memory.
    advice: Check offsets, indices and the length of the last block.
  misaligned:
    meaning: An address or a length lacks the alignment that the instruction needs.
    advice: Align on-chip buffers to 32 bytes, and copy tails with DataCopyPad.
  uninitialized:
    meaning: A value is read that nothing has written.
    advice: Write or fill the buffer first, and keep padding out of reductions.
  deadlock:
    meaning: A core waits for a flag that nothing will set.
    advice: Pair every wait with a set on every path, in idle cores too.
  flag:
    meaning: A flag is set twice, left set at the end, or has an id that does not exist.
    advice: Match each SetFlag with exactly one WaitFlag.
  bad_argument:
    meaning: An instruction's field is out of range, or its dtype is not supported.
    advice: Split the work so that counts and strides fit their fields.

# Upstream's error codes, by a pattern for their start. The first that matches counts.
families:
  F0:
    component: the user's program
    advice: Correct the line that the message names.
  F1:
    component: common code
    advice: Read the message; if the program is legal, report it as a bug.
  F[23]:
    component: graph building
    advice: Check the shapes, dtypes and views at the line that is named.
  F[45]:
    component: the compiler's passes
    advice: Try smaller tile shapes, and check that views and assembles fit.
  F6:
    component: code generation
    advice: Keep the generated source with PYPTO_DUMP_PATH and look at the line.
  F[78]:
    component: the runtime
    advice: '`pypto doctor` checks the compiler, CANN and the devices.'
  F9:
    component: the simulator
    advice: Look for a wait that nothing answers.
  FA:
    component: distributed execution
    advice: This tool runs one device, and does not raise these.
  FB:
    component: the verifier
    advice: A result differs from its reference; compare level by level.
  FC[0-2]:
    component: vector ops
    advice: Check the dtype, and that the tile has the operand's rank and is aligned.
  FC[3-5]:
    component: matmul
    advice: Give operands of one dtype, and cube tiles in multiples of 16.
  FC[6-8]:
    component: convolution
    advice: Check the operands' layout and tile shapes.
  FC9:
    component: view ops
    advice: Give shape, offsets and valid_shape one entry for each axis.
  FC:
    component: operations
    advice: FC0 to FC2 are vector ops, FC3 to FC5 matmul, FC6 to FC8 convolution, FC9 views.

codes:
  F00001: A value has the wrong type.
  F00002: A value is not allowed, such as a symbol where a number is needed. Our front end and tracer
    report every refusal under this code.
  F00003: The program failed while it ran.
  F0000A: An op computes on a dynamic shape; view a block of fixed shape first.
  F0000B: Shapes do not fit together.
  F0000C: A tile shape is missing or not allowed.
  F21002: A type is wrong.
  F21003: A value is wrong.
  F21008: A dynamic shape is used where it cannot be.
  F21009: Dependencies form a cycle, as when one tensor is both viewed and assembled.
  F40000: A legal program could not be lowered for the chip.
  F40003: Shapes disagree inside a pass.
  F40005: On-chip memory could not be allocated; use smaller tiles.
  F43000: The graph has a cycle.
  F62014: A symbol is missing from the generated code.
  F63001: The generated code did not compile.
  F7400B: The workspace is too small.
  F92010: The simulator deadlocked.
  FC0000: A parameter of a vector op is wrong.
  FC0001: A vector op does not take this dtype.
  FC1000: A vector tile shape is wrong.
  FC1001: A vector tile's last axis is not a multiple of 32 bytes.
  FC3001: The operands of a matmul do not match.
  FC4000: A cube tile shape is wrong.
  FC4001: A cube tile is not aligned.
