"""The fonts and the words of the synthetic pages, all from Debian 12's packages."""

import gettext
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont

#: The benchmarks print in these families, so nothing may be learnt from them or their offspring.
FORBIDDEN = re.compile("liberation|dejavu|bitstream|\\bvera\\b|arimo|tinos|cousine", re.IGNORECASE)
#: Its translations supply words with each language's true letter frequencies.
WORDS_PACKAGE = "libgtk2.0-common"

#: For each script its languages, and how often it is drawn as print and as handwriting.
SCRIPTS = {
    "latin": ("en_GB fr de es it pl", 60, 20),
    "greek": ("el", 4, 18),
    "cyrillic": ("ru uk", 6, 12),
    "arabic": ("ar fa", 8, 30),
    "hebrew": ("he", 4, 20),
    "devanagari": ("hi", 2, 7),
    "bengali": ("bn", 1, 5),
    "tamil": ("ta", 1, 4),
    "malayalam": ("ml", 1, 4),
    "thai": ("th", 1, 6),
    "armenian": ("hy", 1, 8),
    "georgian": ("ka", 1, 6),
    "chinese": ("zh_CN", 3, 7),
    "japanese": ("ja", 2, 11),
    "korean": ("ko", 1, 14),
}

# Each table maps a package to a pattern for its files' names. A font serves every script of which
# it has the letters.
TYPESET = {
    "fonts-adf-accanthis": "AccanthisADFStd-.*",
    "fonts-adf-baskervald": ".*",
    "fonts-adf-berenis": "BerenisADFPro-.*",
    "fonts-adf-gillius": "GilliusADF-.*",
    "fonts-adf-romande": "RomandeADF(Style)?Std-.*",
    "fonts-bebas-neue": "BebasNeue-(Bold|Book)",
    "fonts-blankenburg": ".*",
    "fonts-century-catalogue": ".*",
    "fonts-cmu": "cmun(rm|bx|ti|bi|ss|sx|ssdc|orm|bmr)",
    "fonts-crosextra-carlito": ".*",
    "fonts-ebgaramond": "EBGaramond12-.*",
    "fonts-essays1743": ".*",
    "fonts-freefont-ttf": "Free(Serif|Sans).*",
    "fonts-gfs-didot": ".*",
    "fonts-gfs-porson": ".*",
    "fonts-goudybookletter": ".*",
    "fonts-league-spartan": "LeagueSpartan-(Bold|Regular)",
    "fonts-linuxlibertine": "Lin(Libertine|Biolinum)_R[BI]?",
    "fonts-oldstandard": ".*",
    "fonts-open-sans": "OpenSans-(Regular|Bold|Italic|Light|CondBold)",
    "fonts-paratype": "PT[FSN].*",
    "fonts-roboto-slab": "RobotoSlab-(Regular|Bold)",
    "fonts-urw-base35": "(C059|P052|NimbusRoman|NimbusSans|URW).*",
    "fonts-noto-core": "Noto(Serif|Sans|Naskh)"
    "(Arabic|Devanagari|Bengali|Tamil|Malayalam|Thai|Armenian|Georgian)-(Regular|Bold)",
    "culmus": "(FrankRuehl|Miriam|Nachlieli)CLM-(Medium|Bold|Book|Light)",
    "fonts-hosny-amiri": "Amiri-(Regular|Bold)",
    "fonts-kacst": "Kacst(Book|Office|Letter|Title)",
    "fonts-sil-scheherazade": ".*",
    "fonts-ipaexfont-mincho": ".*",
    "fonts-nanum-extra": "Nanum(MyeongjoExtraBold|GothicLight|Myeongjo-YetHangul)",
    "fonts-wqy-microhei": ".*",
    "fonts-arphic-gkai00mp": ".*",
}
TYPEWRITER = {
    "fonts-anonymous-pro": "Anonymous Pro",
    "fonts-cmu": "cmun(tt|btl)",
    "fonts-compagnon": "Compagnon-(Roman|Light)",
    "fonts-courier-prime": "Courier Prime( Bold| Sans)?",
    "fonts-freefont-ttf": "FreeMono(Bold)?",
    "fonts-gnutypewriter": ".*",
    "fonts-linuxlibertine": "LinLibertine_M",
    "fonts-ocr-b": "OCRB",
    "fonts-paratype": "PTM55F",
    "fonts-urw-base35": "NimbusMonoPS-(Regular|Bold)",
}
#: These are thinned to their skeletons, distorted and drawn again with a pen.
HANDLIKE = {
    "fonts-breip": "Breip",
    "fonts-bwht": ".*",
    "fonts-cmu": "cmun(bmo|ti)",
    "fonts-comic-neue": "ComicNeue-Light",
    "fonts-dancingscript": ".*Regular",
    "fonts-dkg-handwriting": "dkg",
    "fonts-ecolier-court": ".*",
    "fonts-gfs-neohellenic": "GFSNeohellenic(It)?",
    "fonts-gfs-porson": ".*",
    "fonts-humor-sans": ".*",
    "fonts-open-sans": "OpenSans-Light(Italic)?",
    "fonts-rufscript": ".*",
    "fonts-sjfonts": ".*",
    "fonts-noto-core": "Noto(Sans|Naskh|Nastaliq|Rashi)"
    "(Arabic|Urdu|Devanagari|Bengali|Tamil|Malayalam|Armenian|Georgian)-Regular|NotoRashi.*Regular",
    "culmus": "(Miriam|Nachlieli)CLM-(Book|Light)|StamSefaradCLM",
    "culmus-fancy": "AnkaCLM-Bold|JournalCLM-Light",
    "fonts-hosny-amiri": "Amiri-Regular",
    "fonts-kacst": "Kacst(Pen|Book|Farsi|Naskh)",
    "fonts-nafees": ".*",
    "fonts-sil-alkalami": "Alkalami-Light",
    "fonts-sil-scheherazade": ".*Regular",
    "fonts-smc-chilanka": ".*",
    "fonts-tlwg-purisa-ttf": "Purisa",
    "fonts-arphic-gkai00mp": ".*",
    "fonts-kiloji": "kiloji",
    "fonts-klee": "KleeOne-Regular",
    "fonts-nanum-extra": "Nanum(Pen|Brush|BarunpenR)",
    "fonts-wqy-microhei": ".*",
}
#: Pictures for seals and logos.
EMBLEMS = {"fonts-noto-core": "NotoSans(EgyptianHieroglyphs|Symbols2)-Regular"}


@dataclass(frozen=True)
class Face:
    """A font, and the words of one script that it can draw."""

    path: Path
    script: str
    words: list[str]


class Library:
    """The fonts, by use and by script."""

    def __init__(self, folder: Path) -> None:
        """Unpacks the packages into `folder`, and downloads those that it lacks."""
        self.folder = folder
        for package in sorted({*TYPESET, *TYPEWRITER, *HANDLIKE, *EMBLEMS, WORDS_PACKAGE}):
            unpack(package, folder)
        self.words = {script: self.read_words(row[0]) for script, row in SCRIPTS.items()}
        self.typeset = self.faces(TYPESET)
        self.typewriter = self.faces(TYPEWRITER)
        self.handlike = self.faces(HANDLIKE)
        self.blackletter = self.faces({"fonts-blankenburg": ".*"})["latin"][0]
        self.emblems = [
            Face(path, "emblems", sorted(char for char in characters(path) if char > "\u2600"))
            for path in self.files(EMBLEMS)
        ]

    def read_words(self, languages: str) -> list[str]:
        """Running text in these languages, without the words that are mark-up."""
        words = []
        for language in languages.split():
            locale = self.folder / WORDS_PACKAGE / "usr/share/locale" / language
            for path in sorted(locale.rglob("*.mo")):
                with path.open("rb") as file:
                    messages = vars(gettext.GNUTranslations(file))["_catalog"]
                text = " ".join(message for key, message in messages.items() if key)
                words += [word[:14] for word in text.split() if not re.search("[%_<>/=]", word)]
        is_latin = languages.startswith("en")
        words = [word for word in words if is_latin or not re.search("[A-Za-z]", word)]
        return words[:: 1 + len(words) // 4000]

    def files(self, table: dict[str, str]) -> list[Path]:
        """The font files that a table names."""
        files = []
        for package, pattern in table.items():
            found = (self.folder / package).rglob("*.[ot]t[fc]")
            by_name = {path.stem: path for path in sorted(found) if not path.is_symlink()}
            chosen = [path for name, path in by_name.items() if re.fullmatch(pattern, name)]
            if not chosen:
                raise SystemExit(f"{package} has no font named {pattern}")
            files += chosen
        return files

    def faces(self, table: dict[str, str]) -> dict[str, list[Face]]:
        """For each script the fonts of a table that can draw most of its words."""
        faces: dict[str, list[Face]] = {}
        for path in self.files(table):
            for script, words in self.words.items():
                drawable = [word for word in words if characters(path).issuperset(word)]
                if len(drawable) > 0.6 * len(words):
                    faces.setdefault(script, []).append(Face(path, script, drawable))
        return faces


def pick(faces: dict[str, list[Face]], by_hand: bool, random: np.random.Generator) -> Face:
    """A font of a script, which is drawn as often as `SCRIPTS` says."""
    weights = np.array([SCRIPTS[script][2 if by_hand else 1] for script in faces])
    of_script = list(faces.values())[random.choice(len(faces), p=weights / weights.sum())]
    return of_script[random.integers(len(of_script))]


def unpack(package: str, folder: Path) -> None:
    """Puts a package's files into a folder of its name, without installing it."""
    if (folder / package).exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
    archive = next(folder.glob(f"{package}_*.deb"))
    subprocess.run(["dpkg", "--extract", archive, folder / package], check=True)
    archive.unlink()


@cache
def characters(path: Path) -> frozenset[str]:
    """What a font can draw. Every font passes through here, and a forbidden one ends the run."""
    with TTFont(path, fontNumber=0, lazy=True) as font:
        # These are the copyright notice and the font's names.
        names = [str(record) for record in font["name"].names if record.nameID <= 6]
        if FORBIDDEN.search(" ".join([path.name, *names])):
            raise SystemExit(f"{path} is one of the benchmarks' fonts, or is derived from one")
        return frozenset(map(chr, font.getBestCmap()))
