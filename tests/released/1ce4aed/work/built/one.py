import unittest, one as it
def one():
    return 1
class One(unittest.TestCase):
    def test_one(self):
        self.assertEqual(it.one(), 1)
