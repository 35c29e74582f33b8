"""Where the paper's nine crowd data sets are published: each file's pinned address and SHA-256."""

_HOST = "https://raw.githubusercontent.com"
_TOOLKIT = f"{_HOST}/orchidproject/active-crowd-toolkit/2c0c194e85ca126545bd830d811ec39151bdd448"
_SNOW = f"{_HOST}/maqqbu/MMSR/c85b4cc2419cd553cb2efea03ad62124f94aba32"
_WEATHER = f"{_HOST}/canyousee/PrivRo/c4eb2a9211168721049b888085c65c5d3cc56ac2"
_SURVEY = f"{_HOST}/zhydhkcws/crowd_truth_infer/8d216471071f09b9e474ee19f8d692447f982f88"
_AT_SCALE = f"{_HOST}/yuan-li/truth-inference-at-scale/621789b2d57324d3559dc973b2613d2296d73f55"
_CEKA = f"{_HOST}/artinmajdi/crowd-kit/9aa777b391ec4cd46961376cc91f34d410717863"

FILES = {
    "music_genre/MS.csv": (
        f"{_TOOLKIT}/Data/MS.csv",
        "fb9e0b146723c93dac71d1ed601a736cf94fed3b444f4921d6c4e57b4505c06a",
    ),
    "valence5/valence.standardized.tsv": (
        f"{_SNOW}/original_datasets/all_collected_data/valence.standardized.tsv",
        "31503be60e600ad1b66e78094bab1f2bc432a3cd73fb17d7892e21710b0ebb99",
    ),
    "wordsim5/wordsim.standardized.tsv": (
        f"{_SNOW}/original_datasets/all_collected_data/wordsim.standardized.tsv",
        "de5a9f6c514db42915f11996314375659584cf70162cd787dd523ca4431fb2df",
    ),
    "weather_sent/WeatherSentiment_amt.csv": (
        f"{_WEATHER}/Data-quality-source/WeatherSentiment_amt.csv",
        "4e6e0d1753729cf96b81e17c6303fbd4922cd94ec0b7eba0b8c0d6c68035aa0e",
    ),
    "dogs/answer.csv": (
        f"{_SURVEY}/datasets/s4_Dog%20data/answer.csv",
        "db11159198f59fa2af87450b008f860ca2e9e04e3f15c697ef254af40fb6763a",
    ),
    "dogs/truth.csv": (
        f"{_SURVEY}/datasets/s4_Dog%20data/truth.csv",
        "2a641fa31e80526164d956da4228f80d31b303c2691ab1855c76fef72d04b746",
    ),
    "trec2010/label.csv": (
        f"{_AT_SCALE}/data/crowd_truth_inference/s4_Relevance/label.csv",
        "0577f8e46cbec9901dd7b33ec3626f95cc70f90c54c86f9df4a02d7a841cd8ca",
    ),
    "trec2010/truth.csv": (
        f"{_AT_SCALE}/data/crowd_truth_inference/s4_Relevance/truth.csv",
        "32d8553b523a811a6fdb90051c7bc87e6065bae4471da6e613f9a5f3fbed2709",
    ),
    "saj2013/saj2013.response.txt": (
        f"{_CEKA}/data/real-world/Processed/GTIC/saj2013.response.txt",
        "295ce1996d8c35fd39c7bfb7c999fee018073144d64eb517bcce5425fbd86027",
    ),
    "saj2013/saj2013.gold.txt": (
        f"{_CEKA}/data/real-world/Processed/GTIC/saj2013.gold.txt",
        "a06e17090145795535acb664d96519153e1c310ae100c8bd0cb5d918916685a3",
    ),
    "fej2013/fej2013.response.txt": (
        f"{_CEKA}/data/real-world/Processed/GTIC/fej2013.response.txt",
        "eecd84b6fa1f40638ac161c0a4387b3d9fa0d2dc88d6421f5af7fca50845e2fc",
    ),
    "fej2013/fej2013.gold.txt": (
        f"{_CEKA}/data/real-world/Processed/GTIC/fej2013.gold.txt",
        "25aa6632a81248ccd5b63abc5298b7aacf8f828c889dc8e636f49ac69ff947ec",
    ),
    "adult2/adult2.response.txt": (
        f"{_CEKA}/data/real-world/Processed/GTIC/adult2.response.txt",
        "2ac026ce8718de7e7b50c02552be20eef8f739e6d113eb044a8d2453e8667454",
    ),
    "adult2/adult2.gold.txt": (
        f"{_CEKA}/data/real-world/Processed/GTIC/adult2.gold.txt",
        "3b31c613e8c54fc98933075a444fa99e6cc9a68e72771e8fb1cd653415d9cd53",
    ),
}
