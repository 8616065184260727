"""The rules that take values out of a trace. The probe applies them in the app, and the analysis to all that it reads.

Masking a text twice gives what masking it once does. `node/masking` has the same rules, and shares their test cases.
"""
