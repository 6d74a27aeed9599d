import tempfile
from unittest import TestCase

import contacts


class Conflicts(TestCase):
    def test_two_names_are_refused(self):
        with tempfile.NamedTemporaryFile("w") as file:
            print("email,name", "j@example.com,Jo", "j@example.com,Jay", sep="\n", file=file, flush=True)
            self.assertRaises(ValueError, contacts.read_contacts, file.name)
