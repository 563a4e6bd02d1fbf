"""Random band arrangements whose beats are known exactly, as General MIDI notes.

They need not be good music. They need the cues that real music gives for where the beat is and at what level people
count it: the backbeat, bass lines, chord changes, swing; and the things that mislead: syncopation, loose singing.
"""

from dataclasses import dataclass, field, replace

import numpy as np

KICK, RIM, SNARE, CLAP, HAT, PEDAL, OPEN_HAT, CRASH, RIDE = 36, 37, 38, 39, 42, 44, 46, 49, 51
TOMS, SHAKERS = (41, 43, 45, 47, 48, 50), (54, 56, 60, 62, 63, 64, 69, 70, 75, 76, 82)
DRUMS, BASS, CHORDS, SECOND_CHORDS, LEAD, SECOND_LEAD, PAD = 9, 0, 1, 2, 3, 4, 5
KEYS, GUITARS, ROCK_GUITARS = (0, 1, 2, 3, 4, 5, 7, 16, 17, 18, 11), (24, 25, 26, 27, 28, 105), (29, 30, 30, 28, 27)
STRINGS, WINDS = (40, 41, 42, 44, 45, 48, 49), (22, 56, 57, 59, 60, 61, 64, 65, 66, 68, 70, 71, 73)
VOICES, SYNTHS, PADS = (52, 53, 54, 85), (62, 63, 80, 81, 84, 87, 90), (19, 48, 50, 52, 88, 89, 91, 92, 95)
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 3, 5, 7, 9, 10), (0, 2, 4, 5, 7, 9, 10))

# A pattern is a bar of sixteenths; each digit is the chance, in ninths, that the song's groove has a note there.
QUARTERS, EIGHTHS, SIXTEENTHS, OFFBEATS = "9000", "9090", "9898", "0090"
BACKBEAT, HALF_NOTES, WHOLE_NOTE, FUNK = "0000900000009000", "9000000090000000", "9000000000000000", "9023214251423141"
RIFFS = ("6225224533252152", "7007007001070070", "4135213621352136", "8020106020601060")


@dataclass(frozen=True)
class Genre:
    bpm: tuple[int, int]
    kick: tuple[str, ...]
    snare: tuple[str, ...]
    hats: tuple[str, ...]
    bass: tuple[str, ...]
    chords: tuple[str, ...]
    instruments: tuple[int, ...]
    drum_chance: float = 0.92
    swing_chance: float = 0.08
    looseness: float = 0.01
    """How far the tempo wanders, as a share of itself."""
    riff_chance: float = 0.0


GENRES = {
    "rock": Genre(
        (85, 175),
        ("9020003080400020",),
        (BACKBEAT,),
        (EIGHTHS, EIGHTHS, QUARTERS),
        (EIGHTHS, "9030305080404040", QUARTERS),
        (EIGHTHS, "9030506030506030", HALF_NOTES),
        ROCK_GUITARS + GUITARS + KEYS,
    ),
    "ballad": Genre(
        (56, 92),
        ("9001003281310010",),
        (BACKBEAT,),
        (EIGHTHS, EIGHTHS, SIXTEENTHS),
        ("9000003280200020", HALF_NOTES),
        (QUARTERS, EIGHTHS, "9253", HALF_NOTES),
        GUITARS + KEYS + STRINGS,
        0.7,
        0.15,
    ),
    "metal": Genre(
        (90, 200),
        ("9040405080505040", SIXTEENTHS, "9077"),
        (BACKBEAT,),
        (QUARTERS, EIGHTHS),
        (EIGHTHS, "9077", "9484"),
        (EIGHTHS, "9077", "9484", FUNK),
        ROCK_GUITARS,
        1,
    ),
    "pop": Genre(
        (88, 135),
        ("9003104170310120", QUARTERS, "9009009090090090"),
        (BACKBEAT, BACKBEAT, "0009009000090090"),
        (EIGHTHS, SIXTEENTHS, FUNK),
        (FUNK, EIGHTHS, "9009009000900900"),
        (FUNK, QUARTERS, WHOLE_NOTE, "9009009000900900"),
        KEYS + SYNTHS + GUITARS,
        looseness=0,
    ),
    "dance": Genre(
        (105, 142),
        (QUARTERS,),
        (BACKBEAT,),
        (OFFBEATS, SIXTEENTHS, EIGHTHS),
        (OFFBEATS, EIGHTHS, FUNK),
        (FUNK, OFFBEATS, SIXTEENTHS, "3263"),
        KEYS + SYNTHS + GUITARS + STRINGS,
        0.97,
        0.02,
        0.003,
    ),
    "hip-hop": Genre(
        (68, 115),
        ("9023013342510122",),
        (BACKBEAT, "0000900202009002"),
        (EIGHTHS, SIXTEENTHS, "9383"),
        (FUNK, "9002003030400010"),
        (FUNK, WHOLE_NOTE, "9000002030202020"),
        KEYS + SYNTHS + STRINGS,
        1,
        0.02,
        0,
    ),
    "reggae": Genre(
        (64, 104),
        (BACKBEAT, QUARTERS, "9000000090200000"),
        (BACKBEAT,),
        (SIXTEENTHS, EIGHTHS),
        ("7364536253641100", FUNK),
        (OFFBEATS, "0095"),
        KEYS + GUITARS,
    ),
    "ska": Genre(
        (115, 170),
        ("0000000090000000", HALF_NOTES),
        ("0000000090000000",),
        (EIGHTHS, "9040"),
        ("7060506050602020",),
        (BACKBEAT, "0000905000009050"),
        KEYS + GUITARS,
        swing_chance=0.6,
    ),
    "country": Genre(
        (90, 175),
        (HALF_NOTES,),
        (BACKBEAT,),
        (EIGHTHS, QUARTERS),
        (HALF_NOTES, QUARTERS),
        (BACKBEAT, "7010906070309060"),
        GUITARS + KEYS,
        0.7,
        0.4,
    ),
    "two-step": Genre(
        (85, 130),
        (QUARTERS,),
        (OFFBEATS, "3393"),
        (EIGHTHS, SIXTEENTHS),
        (QUARTERS,),
        (OFFBEATS, "7296"),
        GUITARS + KEYS,
        0.6,
        0,
    ),
    "shuffle": Genre(
        (60, 170),
        (HALF_NOTES, QUARTERS),
        (BACKBEAT,),
        (EIGHTHS, QUARTERS),
        (QUARTERS, EIGHTHS),
        (EIGHTHS, "9060", "7080", "8050605070506050"),
        GUITARS + KEYS + ROCK_GUITARS,
        0.5,
        0.9,
        0.025,
    ),
    "swing": Genre(
        (95, 230),
        ("3000001010000020",),
        ("1020102010201020",),
        ("9000908090009080",),
        (QUARTERS, QUARTERS, HALF_NOTES),
        ("5010106010202030", QUARTERS, BACKBEAT),
        (0, 0, 1, 11, 26, 61),
        0.8,
        1,
        0.015,
    ),
    "latin": Genre(
        (85, 150),
        ("9000009090000090", "9009"),
        ("9009009000900900", "0090090090090090"),
        (EIGHTHS, SIXTEENTHS),
        ("9000009090000090", "3000009000009000"),
        (FUNK, "9090090909090009"),
        KEYS + GUITARS,
        0.8,
        0,
    ),
    "classical": Genre(
        (60, 165),
        (),
        (),
        (),
        (QUARTERS, HALF_NOTES, EIGHTHS, "9000400070004000"),
        (EIGHTHS, SIXTEENTHS, QUARTERS, "0090", "0000900090009000"),
        (0, 0, 0, 6, 46, *STRINGS, *STRINGS),
        0,
        0.1,
        0.05,
    ),
}
GENRES |= {name: replace(GENRES[name], riff_chance=0.3) for name in ("rock", "metal", "pop", "hip-hop")}
GENRES["funk"] = replace(GENRES["pop"], bpm=(80, 128), riff_chance=0.9, drum_chance=1)
GENRES["slow-jam"] = replace(GENRES["hip-hop"], bpm=(56, 88), riff_chance=0.2, instruments=KEYS + GUITARS)


@dataclass
class Piece:
    beats: np.ndarray
    """In seconds."""
    beats_per_bar: int
    programs: dict[int, int]
    notes: list[tuple[float, float, int, int, int]] = field(default_factory=list)
    """Start, end, channel, pitch and velocity."""


class _Composer:
    def __init__(self, random: np.random.Generator, seconds: float) -> None:
        self.random, self.name = random, str(random.choice(list(GENRES)))
        self.genre = genre = GENRES[self.name]
        bpm = np.exp(np.interp(random.beta(1.7, 1.7), (0, 1), np.log(genre.bpm)))
        count = int(seconds * bpm / 60 * 1.4) + 12
        wander = (
            np.convolve(random.normal(size=count + 7), np.hanning(8), "valid") * genre.looseness * random.random() / 1.6
        )
        ramp = np.linspace(0, random.normal() * 0.12 * (random.random() < 0.15), count)
        self.meter = 3 if random.random() < (0.3 if self.name in ("classical", "ballad", "country") else 0.01) else 4
        self.swing = random.uniform(0.57, 0.7) if random.random() < genre.swing_chance else 0.5
        self.fine_swing = (
            random.uniform(0.5, 0.66) if self.swing == 0.5 and bpm < 115 and random.random() < 0.3 else 0.5
        )
        self.timing_s = random.uniform(0.002, 0.008) + genre.looseness / 4
        acoustic = self.name in ("swing", "classical", "country", "shuffle", "two-step")
        leads = (*VOICES, *VOICES, *WINDS, *genre.instruments)
        basses = genre.instruments if self.name == "classical" else (32, 32, 33) if acoustic else range(32, 40)
        choices = {
            BASS: basses,
            CHORDS: genre.instruments,
            SECOND_CHORDS: genre.instruments,
            LEAD: leads,
            SECOND_LEAD: leads,
            PAD: PADS,
        }
        choices[DRUMS] = (0, 8, 32, 40) if acoustic else (0, 8, 16, 24, 25, 32)
        programs = {channel: int(random.choice(options)) for channel, options in choices.items()}
        self.piece = Piece(
            np.cumsum(60 / bpm * np.exp(wander + ramp)) - 60 / bpm * random.uniform(0, 5), self.meter, programs
        )
        self.bars = count // self.meter - 1
        self.scale, self.key = SCALES[random.integers(len(SCALES))], int(random.integers(12))
        self.chord_beats = self.meter * random.choice(
            [0.5 if self.meter == 4 else 1, 1, 1, 2, 8], p=[0.25, 0.25, 0.25, 0.15, 0.1]
        )
        # Kick, bass and chords may all play one pushed figure, which leaves the snare and the hats to keep time.
        self.riff = self.groove(RIFFS) if random.random() < genre.riff_chance else None
        self.roots = random.choice(7, 16, p=[0.3, 0.1, 0.05, 0.2, 0.2, 0.12, 0.03])

    def pitch(self, beat: float, degree: int, octave: int) -> int:
        step = self.roots[int((beat + (0.51 if self.riff else 0.26)) / self.chord_beats) % len(self.roots)] + degree
        return int(12 * (octave + step // 7) + self.key + self.scale[step % 7])

    def play(self, channel: int, beat: float, length: float, pitch: int, velocity: float, loose: float = 1) -> None:
        grid = [0, self.swing * self.fine_swing, self.swing, self.swing + (1 - self.swing) * self.fine_swing, 1]
        positions = [
            whole + np.interp(part, np.linspace(0, 1, 5), grid)
            for whole, part in (divmod(beat, 1), divmod(beat + length, 1))
        ]
        start, end = (
            np.interp(positions, np.arange(len(self.piece.beats)), self.piece.beats)
            + self.random.normal() * self.timing_s * loose
        )
        self.piece.notes.append(
            (start, max(end, start + 0.04), channel, pitch, int(np.clip(velocity + self.random.normal() * 7, 15, 127)))
        )

    def groove(self, patterns: tuple[str, ...], rests: float = 0.08) -> list[tuple[float, float, float]]:
        """Notes as beat, length and stress: a two-bar figure drawn once, repeated with slips and the odd rest."""
        random, steps = self.random, 4 * self.meter
        chances = np.resize([int(digit) / 9 for digit in patterns[random.integers(len(patterns))]], 16)[:steps]
        figure = random.random((random.choice([1, 2]), steps)) < chances
        variation, accent = random.uniform(0, 0.5), random.uniform(-0.03, 0.22)
        bars = np.where(
            random.random((self.bars, steps)) < variation,
            random.random((self.bars, steps)) < chances,
            np.resize(figure, (self.bars, steps)),
        )
        bars[np.repeat(random.random(self.bars) < rests, 2)[: self.bars]] = False
        onsets = np.flatnonzero(bars)
        gaps = np.minimum(np.diff(onsets, append=bars.size), steps)
        return [
            (step / 4, gap / 4, 1 - accent * (int(step % 4 > 0) + step % 2))
            for step, gap in zip(onsets, gaps, strict=True)
        ]

    def drums(self) -> None:
        random, genre = self.random, self.genre
        kit = [
            (genre.kick, [KICK, 35]),
            (genre.snare, [SNARE, SNARE, 40, CLAP, RIM]),
            (genre.hats, [HAT, HAT, HAT, RIDE, OPEN_HAT, 70]),
        ]
        if self.name == "swing":
            kit[2:] = [(genre.hats, [RIDE, RIDE, HAT]), ((BACKBEAT,), [PEDAL])]
        kit += [((FUNK, SIXTEENTHS, EIGHTHS, "3343"), list(SHAKERS))] * random.choice(3, p=[0.6, 0.3, 0.1])
        for patterns, sounds in kit:
            sound, loudness = (
                int(random.choice(sounds)),
                random.uniform(60, 120) * (0.8 if sounds[0] > CLAP or self.name == "swing" else 1),
            )
            notes = (sounds[0] == KICK and self.riff) or self.groove(patterns, 0.05)
            for beat, _, stress in notes if random.random() < 0.94 else ():
                self.play(DRUMS, beat, 0.25, sound, loudness * stress, 0.7)
        for bar in np.flatnonzero(random.random(self.bars) < 0.1):
            for step in np.flatnonzero(random.random(8) < 0.65):
                self.play(DRUMS, (bar + 1) * self.meter - 2 + step / 4, 0.25, int(random.choice((SNARE, *TOMS))), 90)
            self.play(DRUMS, (bar + 1) * self.meter, 1, CRASH, 90)

    def bass(self) -> None:
        random = self.random
        held, loudness, walking = random.uniform(0.5, 1), random.uniform(75, 120), random.random()
        for beat, length, stress in self.riff or self.groove(self.genre.bass):
            degree = (
                int(random.choice([0, 4, 2, 7, 1, 5])) if beat % self.chord_beats and random.random() < walking else 0
            )
            self.play(
                BASS,
                beat,
                length * held,
                28 + (self.pitch(beat, degree, 0) - 28) % 17 + 12 * (self.name == "classical"),
                loudness * stress,
            )

    def chords(self, channel: int, patterns: tuple[str, ...]) -> None:
        random = self.random
        held, loudness, octave = random.uniform(0.3, 1.2), random.uniform(50, 100), int(random.integers(3, 6))
        is_broken, strum = (
            channel != PAD and random.random() < (0.6 if self.name == "classical" else 0.25),
            random.uniform(0, 0.015),
        )
        degrees = (0, 4, 7) if self.piece.programs[channel] in ROCK_GUITARS else (0, 2, 4, int(random.choice([6, 7])))
        longest = 0.3 if self.name in ("reggae", "ska") else 4
        for beat, length, stress in (channel == CHORDS and self.riff) or self.groove(patterns):
            for string, degree in enumerate([int(random.choice(degrees))] if is_broken else degrees):
                ring = min(length * held * (1 + is_broken), longest)
                self.play(channel, beat + strum * string, ring, self.pitch(beat, degree, octave), loudness * stress)

    def melody(self, channel: int) -> None:
        random = self.random
        is_strict = self.name == "classical"
        fine = (0.25, 0.5) if np.diff(self.piece.beats).mean() > 0.45 else (0.5, 1)
        lengths = np.array([*fine, 0.5, 1, 1.5, 2, 3, 0.75, 1 / 3])
        shares = random.dirichlet([2, 3, 2, 2, 0.6, 0.8, 0.3, 0.3, 0.1])
        loose, loudness, octave = (
            random.uniform(1, 2 if is_strict else 6),
            random.uniform(65, 120),
            int(random.integers(4, 7)),
        )
        beat, degree = float(random.integers(4)), 4
        while beat < self.bars * self.meter:
            length = float(random.choice(lengths, p=shares))
            if random.random() < 0.07:
                beat = np.ceil(beat + length) + (0 if is_strict else random.choice([0, 0.5, 1.5, 3.5]))
            elif is_strict and beat % 1:
                length = min(length, 1 - beat % 1 + 1e-6)
            degree = int(np.clip(degree + random.choice([-2, -1, -1, 0, 1, 1, 2]), 0, 9))
            self.play(channel, beat, length * random.uniform(0.7, 1), self.pitch(beat, degree, octave), loudness, loose)
            beat = round(beat + length, 4)


def compose(random: np.random.Generator, seconds: float) -> Piece:
    composer = _Composer(random, seconds)
    genre = composer.genre
    if random.random() < genre.drum_chance:
        composer.drums()
    if random.random() < 0.88:
        composer.bass()
    for channel, patterns, chance in (
        (CHORDS, genre.chords, 0.95),
        (SECOND_CHORDS, genre.chords, 0.5),
        (PAD, (WHOLE_NOTE, HALF_NOTES), 0.3),
    ):
        if random.random() < chance:
            composer.chords(channel, patterns)
    for channel, chance in ((LEAD, 0.9), (SECOND_LEAD, 0.35)):
        if random.random() < chance:
            composer.melody(channel)
    return composer.piece
