// Reads and checks the arguments of the tiling function.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "scale_api.h"

namespace {

using Shape = std::vector<int64_t>;

inline void Require(bool holds, const std::string& message)
{
    if (!holds) throw std::invalid_argument(message);
}

inline std::string Show(const Shape& shape)
{
    std::string text;
    for (int64_t extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
    return "[" + text + "]";
}

struct Value {
    explicit Value(double value) : number(value) {}
    explicit Value(const char* value) : text(value) {}
    bool operator==(const Value& other) const { return number == other.number && text == other.text; }

    double number = 0;
    std::optional<std::string> text;
};

struct Attributes {
    void Allow(const std::vector<std::string>& names) const
    {
        std::string known;
        for (const std::string& name : names) known += (known.empty() ? "" : ", ") + name;
        for (const ScaleAttribute& one : given) {
            Require(std::count(names.begin(), names.end(), one.name),
                    "there is no attribute " + std::string(one.name) + "; it has " + (known.empty() ? "none" : known));
        }
    }

    Value Get(const std::string& name, std::optional<Value> value = {}) const
    {
        for (const ScaleAttribute& one : given) {
            if (name == one.name) value = one.text ? Value(one.text) : Value(one.number);
        }
        Require(value.has_value(), "the attribute " + name + " is missing");
        return *value;
    }

    double Number(const std::string& name, std::optional<Value> otherwise = {}) const
    {
        const Value value = Get(name, otherwise);
        Require(!value.text, name + " must be a number");
        return value.number;
    }

    double Integer(const std::string& name, std::optional<Value> otherwise = {}) const
    {
        const double number = Number(name, otherwise);
        Require(number == std::floor(number), name + " must be a whole number");
        return number;
    }

    std::vector<ScaleAttribute> given;
};

struct Input {
    enum Presence { Required, Optional };

    // With `leading`, any number of axes stand for the first, and they must be alike in all such inputs.
    Input(const char* label, const ScaleTensor& tensor, Presence presence, int rank, std::optional<Shape>* leading = nullptr)
        : name(label), dtype(tensor.dtype ? tensor.dtype : "None"), is_absent(!tensor.dtype)
    {
        Require(!is_absent || presence == Optional, "the input " + name + " is missing");
        if (is_absent) return;
        const int least = leading ? rank - 1 : rank, most = leading ? 16 : rank;
        Require(least <= tensor.rank && tensor.rank <= most,
                name + " must have " + std::to_string(least) + (leading ? " or more" : "") + " axes, not " + std::to_string(tensor.rank));
        shape.assign(tensor.shape, tensor.shape + tensor.rank);
        double elements = 1;
        for (int64_t extent : shape) elements *= extent < 0 ? INFINITY : std::max<double>(extent, 1);
        Require(elements < 1e15, name + " cannot have the shape " + Show(shape));
        if (!leading) return;
        const Shape own(shape.begin(), shape.end() - least);
        *leading = leading->value_or(own);
        Require(own == **leading, name + " must have the leading axes " + Show(**leading) + ", not " + Show(own));
        shape.erase(shape.begin(), shape.end() - least);
        shape.insert(shape.begin(), 1);
        for (int64_t extent : own) shape[0] *= extent;
    }

    void RequireShape(const Shape& wanted) const
    {
        Require(is_absent || shape == wanted, name + " must have shape " + Show(wanted) + ", not " + Show(shape));
    }

    std::string name, dtype;
    bool is_absent;
    Shape shape;
};

inline void SetShape(ScaleTensor& tensor, Shape shape, const std::optional<Shape>& leading = {})
{
    if (leading) shape.insert(shape.erase(shape.begin()), leading->begin(), leading->end());
    Require(shape.size() <= 16, "an output would have more than 16 axes");
    tensor.rank = int32_t(shape.size());
    std::copy(shape.begin(), shape.end(), tensor.shape);
}

}  // namespace
