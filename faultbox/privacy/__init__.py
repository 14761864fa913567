"""What is private in a text.

search        run many patterns over a large text in about one pass
phrases       find any number of known words in one pass
settings      the ways in which a name is given a value
secrets       what gives a secret away
names         what gives away a user, a host, an account or a project
paths         the same, in the folders of a path
addresses     IP and MAC addresses, and serial numbers
common_words  what identifies nobody
recogniser    all of these together
masking       secrets out of everything that faultbox shows
scrubber      an alias for everything private, for what is posted in public
documents     change the strings of a JSON document or a dump
"""
