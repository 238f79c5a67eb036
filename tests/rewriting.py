from tf1_compat_rewriter.imports import Code, apply


def rewrite(text):
    return apply(text, Code(text, "<test>").import_edits())
