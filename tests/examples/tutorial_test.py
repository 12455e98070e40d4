import pathlib
import re

from example_case import ExampleCase

DOCS = pathlib.Path(__file__).resolve().parents[2] / "docs"


class Tutorial(ExampleCase):
    def test_it_prints_what_the_page_says(self):
        output = self.output_of().decode()
        self.assertEqual(output, (DOCS / "examples/tutorial.out").read_text())
        self.assertIn(output, (DOCS / "tutorial.md").read_text())

    def test_the_page_shows_the_programs_own_code(self):
        blocks = re.findall(r"```cpp\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.S)
        self.assertTrue(blocks)
        for block in blocks:
            self.assertIn(block, (DOCS / "examples/tutorial.cpp").read_text())
