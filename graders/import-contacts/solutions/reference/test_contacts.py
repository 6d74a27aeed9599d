import tempfile
import unittest
from pathlib import Path

from contacts import read_contacts


class ReadContacts(unittest.TestCase):
    def test_a_later_row_corrects_an_earlier_one(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "list.csv")
        path.write_text("email,name\nk@example.com,Kmi\nk@example.com,Kim\n")
        self.assertEqual(read_contacts(path), {"k@example.com": "Kim"})
