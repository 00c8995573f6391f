"""Drugs' names. Most are told by the endings that their international names share."""

import re

from overread.factcheck.text.words import respelled

_ENDINGS = (
    "mab tinib rafenib parib ciclib vastatin gliptin gliflozin glutide patide glitazone formin pril sartan olol dipine "
    "semide thiazide xaban gatran parin grel grelor azole mycin micin cillin cycline floxacin penem vir profen fenac "
    "coxib oxicam triptan setron tidine azepam azolam oxetine pramine triptyline opram faxine apine peridone peridol "
    "caine flurane curonium fentanil codone morphone dronate platin taxel rubicin citabine limus sporine methasone "
    "nisone nisolone cortisone sonide terol tropium lukast afil oxifen oquine ermectin trexate purinol gabalin "
    "azosin ulosin odosin tocin asteride prost prostol famide samide dronic ximin"
)
_NAMES = (
    "aspirin acetaminophen paracetamol naproxen ketorolac morphine fentanyl codeine tramadol methadone buprenorphine "
    "naloxone naltrexone ketamine propofol dexmedetomidine clonidine warfarin digoxin amiodarone spironolactone "
    "ezetimibe niacin insulin lithium sertraline bupropion varenicline gabapentin valproate lamotrigine levetiracetam "
    "phenytoin donepezil memantine levodopa melatonin caffeine colchicine finasteride oxytocin misoprostol curcumin "
    "glucosamine echinacea ginseng ginkgo resveratrol cannabidiol albuterol salbutamol isoniazid ceftriaxone"
)
_DRUG = re.compile(rf"\b(?:[a-z]{{3,}}(?:{'|'.join(_ENDINGS.split())})|{'|'.join(respelled(_NAMES).split())})\b")


def drugs_in(text: str) -> set[str]:
    """As they are `respelled`."""
    return {name for name in _DRUG.findall(respelled(text)) if not name.endswith(("sterol", "histidine", "cytidine"))}
