"""A test that runs `stillgraph test`."""

_ACCELERATORS = {
    "ascend": Label("//tools/build:has_ascend"),
    "cuda": Label("//tools/build:has_cuda"),
}

def _quoted(word):
    return "'%s'" % word.replace("'", "'\\''")

def _only_file(target):
    files = target.files.to_list()
    if len(files) != 1:
        fail("%s must be one file, not %d" % (target.label, len(files)))
    return files[0]

def _graph_test_impl(ctx):
    words = [ctx.executable.tool.short_path, "test", "./" + ctx.file.graph.short_path]
    for word, file in zip(ctx.attr.words, ctx.attr.word_files):
        words.append(word if file < 0 else word + "./" + _only_file(ctx.attr.files[file]).short_path)
    script = ctx.actions.declare_file(ctx.label.name + ".sh")

    # Under `bazel run` the program would otherwise look for its files where that was typed.
    # Only a cross build has an emulator.
    ctx.actions.write(
        script,
        '#!/bin/sh\nunset BUILD_WORKING_DIRECTORY\nexec ${STILLGRAPH_EMULATOR:+"$STILLGRAPH_EMULATOR"} %s "$@"\n' % " ".join([_quoted(w) for w in words]),
        is_executable = True,
    )
    runfiles = ctx.runfiles([ctx.file.graph] + ctx.files.files + ctx.files.data)
    return [
        DefaultInfo(executable = script, runfiles = runfiles.merge(ctx.attr.tool[DefaultInfo].default_runfiles)),
        RunEnvironmentInfo(ctx.attr.env),
    ]

_graph_test = rule(
    implementation = _graph_test_impl,
    test = True,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "env": attr.string_dict(),
        "files": attr.label_list(allow_files = True),
        "graph": attr.label(allow_single_file = True, mandatory = True),
        "tool": attr.label(default = Label("//tools:stillgraph"), executable = True, cfg = "target"),
        "word_files": attr.int_list(doc = "For each word, the one of `files` that ends it, or -1."),
        "words": attr.string_list(),
    },
)

def _tensor_words(tensors, named_flag, file_flag):
    """Gives each word, with the label of the file that ends it or None."""
    if type(tensors) != "dict":
        return [(file_flag + "=", tensors)]
    words = []
    for name, value in tensors.items():
        start = "%s=%s=" % (named_flag, name)
        if type(value) in ["string", "Label"] and value not in ["nan", "inf", "-inf"]:
            words.append((start, value))
        else:
            literal = str(value).lower().replace('"', "").replace("(", "[").replace(")", "]")
            words.append((start + literal.replace(",]", "]"), None))
    return words

def stillgraph_test(
        name,
        graph,
        expected,
        feeds = {},
        devices = ["cpu"],
        rtol = None,
        atol = None,
        ulp = None,
        ops = [],
        **kwargs):
    """Runs a graph and compares its results with the expected ones.

    Args:
      name: The test. With several devices it is a suite of tests such as <name>_on_cuda_0.
      graph: A graph file.
      expected: A file of named tensors, or a dict from names to numbers, lists or files.
      feeds: Likewise.
      devices: As for --device. Bazel skips those of cuda unless it is given
        --define=stillgraph_cuda=true, and likewise those of ascend.
      rtol: As for `stillgraph test`.
      atol: Likewise.
      ulp: Likewise.
      ops: Shared libraries of your own ops.
      **kwargs: Those of any test. `data` is for the graph's side files, and `args` for more flags.
    """
    if not expected or not devices:
        fail("%s would compare nothing: `expected` and `devices` cannot be empty" % name)
    words = _tensor_words(feeds, "--input", "--inputs") + _tensor_words(expected, "--expect", "--expect")
    words += [("--ops=", library) for library in ops]
    for flag, value in [("--rtol", rtol), ("--atol", atol), ("--ulp", ulp)]:
        if value != None:
            words.append(("%s=%s" % (flag, value), None))
    labels = [None if file == None else native.package_relative_label(file) for _, file in words]
    files = {label: None for label in labels if label}.keys()

    platforms = kwargs.pop("target_compatible_with", [])
    kwargs.setdefault("size", "small")
    tests = []
    for device in devices:
        present = _ACCELERATORS.get(device.partition(":")[0])
        tests.append(name if len(devices) == 1 else "%s_on_%s" % (name, device.replace(":", "_")))
        _graph_test(
            name = tests[-1],
            graph = graph,
            words = [word for word, _ in words] + ["--device=" + device],
            word_files = [files.index(label) if label else -1 for label in labels] + [-1],
            files = files,
            target_compatible_with = platforms + (select({
                present: [],
                "//conditions:default": [Label("//tools/build:impossible")],
            }) if present else []),
            **kwargs
        )
    if len(devices) > 1:
        native.test_suite(
            name = name,
            tests = tests,
            tags = kwargs.get("tags", []),
            visibility = kwargs.get("visibility"),
        )
