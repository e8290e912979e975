"""Words that are far more common in writing than in a list of all words."""

# ruff: noqa: SIM905  (as lists, these would take a line a word)

FUNCTION_WORDS = """
the the the the the of of of and and and to to to a a in in is it you that he was for on are as with
his they I at be this have from or one had by but not what all were we when your can said there an
each which she do how their if will up other about out many then them these so some her would make
like him into time has two more no way could my than first been who its now down day did get come
made may me us am our any very must shall such should upon being those only also before after under
until where while here well much most same give take send next last per new off own new men
der die das und von zu im am mit de la le les des du et en el los del di il van
""".split()

FORM_WORDS = """
total subtotal amount date time tax VAT cash change price qty item invoice receipt no. number name
address street road city phone tel fax paid due balance net gross discount card account order code
ref thank please sale open closed exit stop shop store service centre Ltd Inc Co. Mr. Mrs. Dr. St.
Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec 1st 2nd 3rd 4th 10th kg km ml pcs
""".split()

PLACE_ENDINGS = """
straße straße weg platz dorf berg burg bach feld hausen heim stadt itz au ow brück mühle ville ton
""".split()

ACCENTED = {
    "a": "àáâãäääåæ",
    "c": "ç",
    "e": "èéééêë",
    "i": "ìíîï",
    "n": "ñ",
    "o": "òóôõöööø",
    "s": "ß",
    "u": "ùúûüüü",
}
