"""Any text as ASCII that pdfLaTeX sets without packages, whatever the font encoding."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from raysim.tables.typesetting import letters_width


def _commands(pairs: str, template: str) -> dict[str, str]:
    return {pair[0]: template.replace("#", pair[1:]) for pair in pairs.split()}


_MATH = _commands(
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa "
    "λlambda μmu µmu νnu ξxi πpi ϖvarpi ρrho ϱvarrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi "
    "χchi ψpsi ωomega ΓGamma ΔDelta ∆Delta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ∑Sigma ΥUpsilon ΦPhi "
    "ΨPsi ΩOmega ×times ÷div ±pm ∓mp ·cdot ⋅cdot •bullet ≤leq ≥geq ≠neq ≈approx ∼sim ≡equiv ≪ll "
    "≫gg ∝propto ∞infty √surd ∂partial ∇nabla ∈in ∉notin ⊂subset ∩cap ∪cup ∅emptyset ⊥perp ℓell "
    "→rightarrow ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow ⇒Rightarrow †dagger ‡ddagger §S "
    "¬neg ⟨langle ⟩rangle ‖Vert $$",
    "\\#",
) | {"−": "-", "°": r"^\circ", "′": r"^\prime", "ο": "o"}
_TEXT = (
    {sign: "\\" + sign for sign in "&%#_{}"}
    | _commands(
        r"\textbackslash ~textasciitilde ^textasciicircum <textless >textgreater |textbar "
        "ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi …dots –textendash —textemdash ‘textquoteleft "
        "’textquoteright “textquotedblleft ”textquotedblright ¡textexclamdown ¿textquestiondown",
        "\\#{}",
    )
    # At the start of a row, [ and * would be read as arguments of the line break before it.
    | {"[": "{[}", "*": "{*}", "`": "{`}", '"': r"\texttt{\char34}", "␣": r"\texttt{\char32}"}
)
_ACCENTS = _commands(
    "\u0300` \u0301' \u0302^ \u0303~ \u0304= \u0306u \u0307. \u0308\" \u030ar \u030bH \u030cv "
    "\u0323d \u0326c \u0327c",
    "\\#",
)
_MATH_ACCENTS = _commands(
    "\u0301acute \u0302hat \u0303tilde \u0304bar \u0305bar \u0307dot \u0308ddot", "\\#"
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


class Sign(NamedTuple):
    code: str
    width: float
    transliterated: bool = False


def signs(text: str) -> list[Sign]:
    """One for each letter with its accents."""
    found = []
    for letter in re.findall(r"(?s).[\u0300-\u036f]{0,3}", unicodedata.normalize("NFC", text)):
        found += _signs(letter)
    return found


def joined(parts: list[Sign]) -> str:
    """Without the ligatures that would turn `--` into a dash."""
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(sign.code for sign in parts))


def escaped(text: str) -> str:
    return joined(signs(text))


@lru_cache(4096)
def _signs(letter: str) -> list[Sign]:
    if letter in _MATH:
        return [Sign(f"${_MATH[letter]}$", letters_width("W" if letter > "ω" else "D"))]
    if letter in _TEXT or letter.isascii():
        return [Sign(_TEXT.get(letter, letter), letters_width(letter) + 0.2 * (letter == "…"))]
    decomposed = unicodedata.normalize("NFD", letter)
    base, marks = decomposed[0], decomposed[1:]
    if marks and base in _MATH:
        code = _MATH[base]
        for mark in filter(_MATH_ACCENTS.__contains__, marks):
            code = f"{_MATH_ACCENTS[mark]}{{{code}}}"
        return [Sign(f"${code}$", letters_width("W"))]
    if marks and base.isascii() and base.isalpha():
        # LaTeX's default encoding has one accent a letter, and no ogonek.
        accent = next(filter(None, map(_ACCENTS.get, marks)), "")
        code = f"{accent}{{{base}}}" if accent else base
        return [Sign(code, letters_width(base), len(marks) > 1 or not accent)]
    if (plain := unicodedata.normalize("NFKC", letter)) != letter:
        script = _SCRIPTS.get(unicodedata.decomposition(letter[0]).partition(" ")[0])
        parts = signs(plain)
        return [s._replace(code=f"{script}{{{s.code}}}") for s in parts] if script else parts
    if unicodedata.category(base) in ("Cf", "Mn"):
        return []
    from anyascii import anyascii

    spelled = anyascii(letter) or f"U+{ord(base):04X}"
    return [sign._replace(transliterated=True) for sign in signs(spelled)]
