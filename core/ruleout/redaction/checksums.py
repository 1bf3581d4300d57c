"""Check digits, which tell a card, account or national id number from another number of the same shape."""

_DNI_LETTERS = "TRWAGMYFPDXBNJZSQVHLCKE"


def has_luhn_checksum(digits: str) -> bool:
    doubled_sum = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled_sum + sum(map(int, digits[::-2]))) % 10 == 0


def has_iban_checksum(iban: str) -> bool:
    """Return whether `iban`, without spaces, passes ISO 7064 MOD 97-10."""
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1


def has_cpf_checksum(digits: str) -> bool:
    """Return whether the 11 `digits` of a Brazilian CPF end in their two check digits."""
    return all(
        sum(int(digit) * (length + 1 - index) for index, digit in enumerate(digits[:length])) * 10 % 11 % 10
        == int(digits[length])
        for length in (9, 10)
    )


def has_dni_checksum(number: str) -> bool:
    """Return whether a Spanish DNI or NIE `number` ends in its check letter."""
    return _DNI_LETTERS[int(number[:-1].translate(str.maketrans("XYZ", "012"))) % 23] == number[-1]


def has_resident_id_checksum(number: str) -> bool:
    """Return whether a Chinese resident id `number` passes ISO 7064 MOD 11-2."""
    values = (10 if character == "X" else int(character) for character in reversed(number))
    return sum(value * 2**index for index, value in enumerate(values)) % 11 == 1
