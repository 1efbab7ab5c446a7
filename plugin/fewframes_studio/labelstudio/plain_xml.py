"""Parsing a labeling config, which any user of Label Studio can write."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from fewframes.errors import InputError
from fewframes.limits import MOST_CONFIG_CHARACTERS, MOST_CONFIG_DEPTH, MOST_CONFIG_ITEMS


def parse_xml(xml: str) -> Element:
    """Like the editor, this ignores the letter case of tags and attribute names, and knows no namespaces."""
    if len(xml) > MOST_CONFIG_CHARACTERS:
        raise InputError(f"the labeling config has more than {MOST_CONFIG_CHARACTERS:,} characters, which is the limit")
    parser, builder = create_parser(forbid_dtd=True), _Builder()
    parser.setContentHandler(builder)
    try:
        parser.feed(xml.strip().removeprefix("\ufeff"))
        parser.close()
    except SAXParseException as error:
        cause = f"{error.getMessage()} at line {error.getLineNumber()}, column {error.getColumnNumber()}"
        raise InputError(f"the labeling config is not plain XML: {cause}") from error
    except DefusedXmlException as error:
        raise InputError("the labeling config is not plain XML: it has a DOCTYPE") from error
    except UnicodeError as error:
        raise InputError("the labeling config is not plain XML: it has half of a character") from error
    return builder.tree.close()


class _Builder(ContentHandler):
    """Stops at a limit, before the tree takes memory."""

    def __init__(self) -> None:
        super().__init__()
        self.tree, self._tags, self._depth = TreeBuilder(), 0, 0

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self._tags, self._depth = self._tags + 1, self._depth + 1
        if self._tags > MOST_CONFIG_ITEMS or self._depth > MOST_CONFIG_DEPTH:
            limits = f"{MOST_CONFIG_ITEMS:,} tags, nested {MOST_CONFIG_DEPTH} deep"
            raise InputError(f"the labeling config is too large: the limit is {limits}")
        self.tree.start(name.lower(), {key.lower(): value for key, value in attrs.items()})

    def endElement(self, name: str) -> None:
        self._depth -= 1
        self.tree.end(name.lower())

    def characters(self, content: str) -> None:
        self.tree.data(content)
