"""A Markdown extension that turns formulas into MathML as the site is built, so that they show with no script."""

import html
import re

from latex2mathml.converter import convert
from markdown import Markdown
from markdown.postprocessors import Postprocessor
from pymdownx.arithmatex import ArithmatexExtension

_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def _as_mathml(formula: re.Match[str]) -> str:
    tag, tex = formula[1], html.unescape(formula[2])
    # The converter lacks this operator, and sets a function's name hard against its argument.
    tex = re.sub(r"(\\log|\\exp) (?=[\w\\])", r"\1\\,", tex.replace(r"\arg", r"\operatorname{arg}"))
    mathml = convert(tex, display="block" if tag == "div" else "inline")
    if unknown := re.search(r"\\[a-zA-Z]+", mathml):
        raise ValueError(f"{unknown[0]} has no MathML form, in the formula {tex}")
    return f'<{tag} class="formula">{mathml}</{tag}>'


class _Typesetter(Postprocessor):
    def run(self, text: str) -> str:
        return _FORMULA.sub(_as_mathml, text)


class MathML(ArithmatexExtension):
    """Arithmatex finds the formulas."""

    def extendMarkdown(self, md: Markdown) -> None:
        super().extendMarkdown(md)
        md.postprocessors.register(_Typesetter(md), "mathml", 0)


def makeExtension() -> MathML:
    return MathML(generic=True)
