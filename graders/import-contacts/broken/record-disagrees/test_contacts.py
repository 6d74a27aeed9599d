import tempfile
import unittest
from pathlib import Path

from contacts import read_contacts


class ReadContacts(unittest.TestCase):
    def test_reads_a_row(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "list.csv")
        path.write_text("email,name\nk@example.com,Kim\n")
        self.assertEqual(read_contacts(path), {"k@example.com": "Kim"})
